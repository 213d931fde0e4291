#include "tui/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include <termios.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "tui/keys.h"

/* Last, since it makes macros of ordinary words such as `lines`. */
#include <term.h>

#define FALLBACK_TYPE "xterm-256color"

static const char *type;
static SCREEN *screen;
static FILE *keys;
static bool colored;

/* For the crash handler, which cannot call curses. */
static struct termios shell_modes;
static char leave_screen[128];
static int keyboard_fd;

int terminal_find(void)
{
    int fd = isatty(STDOUT_FILENO) ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0 && tcgetpgrp(fd) != getpgrp()) {
        close(fd);
        return -1;
    }
    return fd;
}

/* A machine without a terminal database can use the one that `make dist` bundles. */
static void use_bundled_database(void)
{
    const char *chosen = getenv("TERMINFO_DIRS");
    char *bundled = installed_path("share/terminfo");
    char *folders = xasprintf("%s::%s", chosen ? chosen : "", bundled); /* "" is the system's */
    setenv("TERMINFO_DIRS", folders, true);
    free(folders);
    free(bundled);
}

static bool is_known(const char *name)
{
    int outcome;
    return setupterm(name, STDOUT_FILENO, &outcome) == OK;
}

bool terminal_check(struct error *err)
{
    const char *named = getenv("TERM"), *chosen = getenv("TERMINFO_DIRS");
    char *folders = chosen ? xstrdup(chosen) : NULL;
    use_bundled_database();
    /* Remote machines often lack a new terminal's own entry, such as xterm-kitty. */
    type = !named || !*named                                        ? NULL
           : is_known(named)                                        ? named
           : starts_with(named, "xterm") && is_known(FALLBACK_TYPE) ? FALLBACK_TYPE
                                                                    : NULL;
    bool usable = type && cursor_address;
    if (type)
        del_curterm(cur_term);
    if (folders)
        setenv("TERMINFO_DIRS", folders, true);
    else
        unsetenv("TERMINFO_DIRS");
    free(folders);
    return usable || error_set(err,
                               "TERM is '%s', which cannot show the viewer; set TERM=" FALLBACK_TYPE
                               ", or use `gputop record` and `gputop report`",
                               named ? named : "");
}

static void choose_locale(void)
{
    const char *names[] = {getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")}, *name = "";
    for (size_t i = 0; !*name && i < COUNT_OF(names); i++)
        name = names[i] ? names[i] : "";
    /* SSH forwards the name of a locale that this machine may not have. */
    if (!setlocale(LC_CTYPE, "") && (strcasestr(name, "utf-8") || strcasestr(name, "utf8")))
        setlocale(LC_CTYPE, "C.UTF-8");
}

/* Middle tones, which read on light and on dark backgrounds. */
static void choose_colors(void)
{
    static const short rich[COLOR_COUNT] = {-1,  38,  35, 172, 136, 103, 33, 71,
                                            170, 167, 37, 99,  142, 204, 74, 173};
    static const short basic[] = {-1, COLOR_CYAN, COLOR_GREEN, COLOR_RED,     COLOR_YELLOW,
                                  -1, COLOR_BLUE, COLOR_GREEN, COLOR_MAGENTA, COLOR_CYAN};
    const int basic_kernels = COUNT_OF(basic) - COLOR_FIRST_KERNEL;
    const char *no_color = getenv("NO_COLOR");
    colored = !(no_color && *no_color) && has_colors() && start_color() == OK &&
              use_default_colors() == OK;
    for (int color = 1; colored && color < COLOR_COUNT; color++) {
        int nearest = color < COLOR_FIRST_KERNEL
                          ? color
                          : COLOR_FIRST_KERNEL + (color - COLOR_FIRST_KERNEL) % basic_kernels;
        init_pair((short)color, (short)(COLORS >= 256 ? rich[color] : basic[nearest]), -1);
    }
}

static void on_crash(int cause)
{
    static const char apology[] = "\ngputop: the viewer crashed. A running job is unharmed, and "
                                  "`gputop attach` returns to it.\n";
    write_all(STDOUT_FILENO, leave_screen, strlen(leave_screen));
    tcsetattr(keyboard_fd, TCSANOW, &shell_modes);
    write_all(STDERR_FILENO, apology, sizeof apology - 1);
    raise(cause);
}

static void prepare_for_crashes(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    const char *parts[] = {exit_attribute_mode, cursor_normal, keypad_local, exit_ca_mode};
    for (size_t i = 0, used = 0; i < COUNT_OF(parts); i++, used = strlen(leave_screen))
        snprintf(leave_screen + used, sizeof leave_screen - used, "%s", parts[i] ? parts[i] : "");
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND},
                  NULL);
        sigaddset(&wanted, crashes[i]);
    }
    /* In the background we must be stopped, not take the terminal from the shell. */
    sigaddset(&wanted, SIGTTOU);
    sigaddset(&wanted, SIGTTIN);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

bool terminal_open(int keyboard, struct error *err)
{
    keyboard_fd = keyboard;
    tcgetattr(keyboard, &shell_modes);
    choose_locale();
    use_bundled_database();
    keys = fdopen(dup(keyboard), "r");
    screen = keys ? newterm(type, stdout, keys) : NULL;
    if (!screen)
        return error_set(err, "cannot set up the terminal");
    signal(SIGTSTP, SIG_DFL); /* curses' own handler would fight terminal_suspend */
    prepare_for_crashes();
    choose_colors();
    raw();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(50);
    typeahead(-1);
    curs_set(0);
    return true;
}

void terminal_close(void)
{
    endwin();
    delscreen(screen);
    fclose(keys);
}

void terminal_suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    endwin();
    kill(0, SIGTSTP); /* a script that started us has to stop too, for its shell to return */
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    refresh();
}

void terminal_refit(int *width, int *height)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
    getmaxyx(stdscr, *height, *width);
}

bool terminal_is_ascii(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
}

void terminal_show(const struct grid *grid)
{
    for (int y = 0; y < grid->height; y++) {
        for (int x = 0; x < grid->width; x++) {
            struct glyph glyph = grid->glyphs[y * grid->width + x];
            attr_t attributes = (glyph.style & STYLE_BOLD ? A_BOLD : 0) |
                                (glyph.style & STYLE_DIM ? A_DIM : 0) |
                                (glyph.style & STYLE_REVERSE ? A_REVERSE : 0);
            short pair = (short)(colored ? glyph.style & STYLE_COLOR_MASK : 0);
            cchar_t cell;
            if (glyph.character && setcchar(&cell, (wchar_t[]){(wchar_t)glyph.character, 0},
                                            attributes, pair, NULL) == OK)
                mvadd_wch(y, x, &cell);
        }
    }
    refresh();
}

int terminal_read_key(void)
{
    static const int translations[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_END, PRESS_END},     {KEY_BTAB, PRESS_BACK_TAB}, {KEY_F(1), PRESS_F1},
        {KEY_F(10), PRESS_F10},   {KEY_ENTER, '\r'},          {KEY_BACKSPACE, 0x7f}};
    int key = getch();
    for (size_t i = 0; i < COUNT_OF(translations); i++)
        if (key == translations[i][0])
            return translations[i][1];
    return key == ERR ? -1 : key < KEY_MIN ? key : PRESS_OTHER;
}
