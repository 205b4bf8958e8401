import threading

_thread_local = threading.local()


def get_memory_hooks():
    try:
        return _thread_local.tls
    except AttributeError:
        _thread_local.tls = {}
        return _thread_local.tls
