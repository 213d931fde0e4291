"""A Python job whose use of the CPU is known. It runs on 3.9 and later.

Its work is measured in its own CPU time, so that the shares hold on a busy machine, unless the
sampler is paused for about 100 ms or more. Its last line has the microseconds that it used.
"""

import ctypes
import gc
import json
import multiprocessing
import os
import resource
import sys
import threading
import time
import zlib


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for number in range(5000):
            total += number


def three_quarters():
    burn(0.15)


def one_quarter():
    burn(0.05)


def sleeper(done):
    done.wait()  # the thread's wait


def shares(rounds):
    done = threading.Event()
    threading.Thread(target=sleeper, args=(done,)).start()
    for _ in range(int(rounds)):
        three_quarters()  # the larger call
        one_quarter()  # the smaller call
    done.set()


def everything():
    shares(10)
    mixed()


def in_kernel():
    buffer = bytearray(1 << 16)
    with open("/dev/urandom", "rb", buffering=0) as source:
        end = time.thread_time() + 0.003
        while time.thread_time() < end:
            source.readinto(buffer)


def in_user():
    burn(0.003)


def kernel_and_user():
    """Each in bursts shorter than the time between samples."""
    spent = {"in_kernel": 0.0, "in_user": 0.0}
    for _ in range(150):
        for part in (in_kernel, in_user):
            began = time.thread_time()
            part()
            spent[part.__name__] += time.thread_time() - began
    return spent


def compare(_first, _second):
    burn(0.03)  # in the callback
    return 0


def mixed():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 8)(), 8, 4, callback)  # the call of qsort
    data = bytes(1 << 22)
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        zlib.compress(data)  # the long call


def left_leaf(value):
    return value + 1


def right_leaf(value):
    return value - 1


def numbers():
    while True:
        yield left_leaf(1)


def left(source):
    return left_leaf(next(source))


def right(data):
    zlib.crc32(data)  # the checksum
    zlib.adler32(data)  # the other checksum
    return right_leaf(0)


def restless():
    """Its frames change many times while one sample is read, and its code is made and freed."""
    source, data = numbers(), bytes(4096)
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        for _ in range(200):
            left(source)
            right(data)
        exec(compile("for _ in range(300): pass", "<made>", "exec"))


def load_batch():
    burn(0.25)


def orphan():
    time.sleep(0.1)
    burn(0.25)


def family():
    workers = [
        multiprocessing.get_context(method).Process(target=load_batch)
        for method in ("fork", "spawn", "forkserver")
    ]
    ended, ending = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:
            os.setsid()
            orphan()
        os._exit(0)
    os.close(ending)
    for worker in workers:
        starter = threading.Thread(target=worker.start)
        starter.start()
        starter.join()
    for worker in workers:
        worker.join()
    os.read(ended, 1)
    return {"workers": [worker.pid for worker in workers]}


def _engine_run_backward(engine):
    """As in PyTorch, this is the top frame while another thread works."""
    done = threading.Lock()
    done.acquire()
    threading.Thread(target=engine, args=(done,)).start()
    done.acquire()


def autograd_engine(done):
    set_name = 15
    ctypes.CDLL(None).prctl(set_name, b"pt_autograd_0")
    burn(0.4)
    done.release()


def backward():
    _engine_run_backward(autograd_engine)  # the backward pass


def compress_until(done):
    data = bytes(1 << 23)
    while not done.is_set():
        zlib.compress(data)


def repeat_for(seconds, work):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def allocate():
    return [[] for _ in range(100)]


class Lingering:
    """Its finalizer keeps a collection open while another thread works."""

    def __init__(self):
        self.cycle = self

    def __del__(self):
        worker = threading.Thread(target=let_in)
        worker.start()
        worker.join()


def let_in():
    burn(0.15)


def garbage():
    gc.disable()
    burn(0.25)  # with no collections
    gc.set_threshold(1, 1, 1)
    gc.enable()
    repeat_for(0.25, allocate)  # the automatic collections
    gc.disable()

    kept = [[] for _ in range(100_000)]
    done = threading.Event()
    threading.Thread(target=compress_until, args=(done,)).start()
    repeat_for(0.25, gc.collect)  # the explicit collections
    done.set()

    kept.clear()
    Lingering()
    gc.collect()


def upgraded():
    """Its interpreter's file goes, as in an upgrade, and then it starts a worker."""
    burn(0.3)
    os.unlink(sys.executable)
    if os.fork() == 0:
        load_batch()
        os._exit(0)
    os.wait()


def private():
    """As a program that holds secrets does, it forbids reading its memory."""
    set_dumpable = 4
    ctypes.CDLL(None).prctl(set_dumpable, 0, 0, 0, 0)
    if os.fork() == 0:
        burn(0.3)
        os._exit(0)
    os.wait()


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*sys.argv[2:]) or {}
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    used = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    print(json.dumps({"pid": os.getpid(), "cpu_us": round(used * 1e6), **result}))
