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
    r"(COLOR)?TERM|TERM_(PROGRAM.*|SESSION_ID)|TERM(CAP|INFO.*|INAL_EMULATOR|INATOR_.*)"
    r"|COLUMNS|LINES|COLORFGBG|(NO|FORCE|CLI)_?COLOR.*|LS_?COLORS|PS[0-4]|PROMPT_COMMAND"
    r"|TMUX.*|STY|WINDOW(ID|PATH)|(GIT_)?(PAGER|EDITOR|ASKPASS)|VISUAL|BROWSER|LESS(OPEN|CLOSE)?"
    r"|HIST(FILE|SIZE|CONTROL)|GPG_TTY"
    r"|(VTE|GNOME|KDE|KONSOLE|KITTY|ITERM|ALACRITTY|WEZTERM|GHOSTTY|ZELLIJ|TILIX|WT|WSL2?)(_.*)?"
    r"|(VSCODE|PYCHARM|JPY|JUPYTER|STARSHIP|ATUIN|DIRENV|P9K|_P9K|LC_TERMINAL)(_.*)?"
    # The login.
    r"|USER|LOGNAME|MAIL|SHELL|TMPDIR|(WAYLAND_)?DISPLAY|XAUTHORITY|MOTD_SHOWN|KRB5CCNAME|MANAGERPID"
    r"|(SSH|SUDO|DBUS|DESKTOP|GIO|SYSTEMD|MEMORY_PRESSURE)_.*|INVOCATION_ID|JOURNAL_STREAM"
    r"|SESSION_MANAGER|XDG_(SESSION_.*|RUNTIME_DIR|SEAT.*|VTNR|CURRENT_DESKTOP|ACTIVATION_TOKEN)"
    # The pod's devices.
    r"|NVIDIA_(DRIVER|REQUIRE|CTK|IMEX|GDS|MOFED).*|\w+_VISIBLE_(DEVICES|CORES|CHIPS)|CUDA_MPS_.*"
    r"|(TPU|PCIDEVICE|NEURON_RT)_.*"
)


def current_variables(own: Collection[str]) -> dict[str, str]:
    """`own` are those of `pod.env` that differ from pod to pod."""
    return {n: v for n, v in os.environ.items() if not (n in own or _NEVER.fullmatch(n))}


def is_of_the_session(name: str) -> bool:
    """Whether it describes the terminal, the login or the pod's devices.

    Libraries and programs go through all variables, so these count only if the job names them.
    """
    return bool(_OF_THE_SESSION.fullmatch(name))
