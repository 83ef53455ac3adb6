# A "machine" is a process tree in fresh namespaces. Killing its first process ends all of it.

# machine_start NAME COMMAND...
machine_start() {
  local parent pid
  (
    close_inherited_files
    exec setsid unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc \
      catatonit -- "${@:2}"
  ) </dev/null >>"$STATE/logs/$1.log" 2>&1 &
  parent=$!
  wait_until pgrep --parent "$parent" --exact catatonit
  pid=$(pgrep --parent "$parent" --exact catatonit)
  echo "$pid $(birth_of "$pid")" >"$STATE/$1.pid"
}

# Fails if the machine is not running, even when another process has taken its number.
machine_pid() {
  local pid birth
  [[ -f $STATE/$1.pid ]] && read -r pid birth <"$STATE/$1.pid" &&
    [[ $(birth_of "$pid") == "$birth" ]] && echo "$pid"
}

machine_kill() {
  local pid
  pid=$(machine_pid "$1") || return 0
  kill -KILL "$pid"
  wait_until machine_ended "$1"
}

machine_ended() { ! machine_pid "$1"; }

# The boot and clock tick at which a process started; nothing for one that has ended.
birth_of() {
  awk -v boot="$(</proc/sys/kernel/random/boot_id)" '$3 != "Z" { print boot "/" $22 }' \
    "/proc/$1/stat" 2>/dev/null
}

# A machine outlives its caller, and must not hold on to the caller's locks and pipes.
close_inherited_files() {
  local path descriptor
  for path in /proc/self/fd/*; do
    descriptor=${path##*/}
    if ((descriptor > 2)); then exec {descriptor}>&-; fi
  done
}

# Moves this shell into cgroups below its present ones, so that their limits go on applying.
join_new_cgroups() {
  local controller parent group
  for controller in "${CGROUP_CONTROLLERS[@]}"; do
    parent=/sys/fs/cgroup/$controller$(sed -nE "s/.*[:=,]$controller(,[^:]*)?://p" /proc/self/cgroup)
    group=$parent/podreduce-$(cksum <<<"$STATE" | cut -d" " -f1)-$1
    mkdir -p "$group"
    echo "$group" >>"$STATE/cgroups"
    if [[ $controller == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$group/cpuset.mems"
    fi
    echo "$BASHPID" >"$group/cgroup.procs"
  done
}

remove_cgroups() {
  local group
  [[ -f $STATE/cgroups ]] || return 0
  while read -r group; do
    if [[ -d $group ]]; then wait_until find "$group" -depth -type d -delete; fi
  done <"$STATE/cgroups"
}
