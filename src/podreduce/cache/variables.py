"""Which environment variables a result can depend on."""

import os
import re
from collections.abc import Collection

# These tell one pod or shell from another, or are podreduce's own. They change no result.
_NEVER = re.compile(
    r"(PODREDUCE|KUBERNETES)_.*|HOSTNAME|_|(OLD)?PWD|SHLVL|LD_PRELOAD"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)"
    r"|ARROW_DEFAULT_MEMORY_POOL|OPENBLAS_THREAD_TIMEOUT"
)
_OF_THE_SESSION = re.compile(
    # The terminal.
    r"(COLOR)?TERM.*|COLUMNS|LINES|COLORFGBG|(NO|FORCE|CLI)_?COLOR.*|LS_?COLORS|PS[0-4]|PROMPT.*"
    r"|TMUX.*|STY|WINDOW.*|(GIT_)?(PAGER|EDITOR|ASKPASS)|VISUAL|BROWSER|LESS.*|HIST[A-Z]*|GPG_TTY"
    r"|(VTE|GNOME|KDE|KONSOLE|KITTY|ITERM|ALACRITTY|WEZTERM|GHOSTTY|ZELLIJ|TILIX|WT|WSL2?)(_.*)?"
    r"|(VSCODE|PYCHARM|JPY|JUPYTER|STARSHIP|ATUIN|DIRENV|P9K|_P9K|LC_TERMINAL)(_.*)?"
    # The login.
    r"|USER(NAME)?|LOGNAME|MAIL|SHELL|TMPDIR|(WAYLAND_)?DISPLAY|XAUTHORITY|MOTD_SHOWN|KRB5CCNAME"
    r"|(SSH|SUDO|DBUS|SESSION|DESKTOP|GIO|SYSTEMD|MEMORY_PRESSURE)_.*|INVOCATION_ID|JOURNAL_STREAM"
    r"|XDG_(SESSION_.*|RUNTIME_DIR|SEAT.*|VTNR|CURRENT_DESKTOP|ACTIVATION_TOKEN)|MANAGERPID"
    # The pod's devices.
    r"|NVIDIA_.*|\w+_VISIBLE_(DEVICES|CORES|CHIPS)|CUDA_MPS_.*|(TPU|PCIDEVICE)_.*|NEURON_RT_.*"
)


def current_variables(own: Collection[str]) -> dict[str, str]:
    """`own` are those of `pod.env` that differ from pod to pod."""
    return {n: v for n, v in os.environ.items() if not (n in own or _NEVER.fullmatch(n))}


def is_of_the_session(name: str) -> bool:
    """Whether it describes the terminal, the login or the pod's devices.

    Libraries and programs go through all variables, so these count only if the job names them.
    """
    return bool(_OF_THE_SESSION.fullmatch(name))
