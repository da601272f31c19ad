"""Who is using the hub from this machine."""

import getpass


def local_user() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return None
