/* Preloaded, this makes any program look like a Python that gputop cannot know. */
const char *Py_GetVersion(void);

const char *Py_GetVersion(void)
{
    return "3.99.0 (main)";
}
