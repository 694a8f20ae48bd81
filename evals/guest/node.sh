# The execution host. It runs each scenario in /share/plan, and records a look at its job.
USER_ID=65534
modprobe -a virtio_net nfs
ip link set lo up
ip address add 10.9.0.2/24 dev eth0
ip link set eth0 up
printf '127.0.0.1 localhost\n10.9.0.1 filer\n10.9.0.2 node\n' >/etc/hosts
mkdir -p /run/rpcbind /proj /home/user
chown $USER_ID:$USER_ID /home/user
chmod 1777 /tmp
rpcbind
rpc.statd --no-notify
stty -F /dev/ttyS1 raw -echo

if [ "$CGROUPS" = 1 ]; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for controller in memory cpu,cpuacct freezer; do
        mkdir /sys/fs/cgroup/$controller
        mount -t cgroup -o $controller cgroup /sys/fs/cgroup/$controller
    done
else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +memory +cpu >/sys/fs/cgroup/cgroup.subtree_control
fi

as_user() {
    exec setpriv --reuid=$USER_ID --regid=$USER_ID --clear-groups \
        env -i PATH=/usr/bin HOME=/home/user USER=nobody LANG=C.UTF-8 "$@"
}

make_cgroups() {
    local quota=$((cpu_percent * 1000))
    if [ "$CGROUPS" = 1 ]; then
        cgroups=(/sys/fs/cgroup/{memory,cpu\,cpuacct,freezer}/"$name")
        mkdir "${cgroups[@]}"
        ((memory_mb)) && echo "${memory_mb}M" >"${cgroups[0]}/memory.limit_in_bytes"
        ((quota)) && echo $quota >"${cgroups[1]}/cpu.cfs_quota_us"
    else
        cgroups=(/sys/fs/cgroup/"$name")
        mkdir "${cgroups[@]}"
        ((memory_mb)) && echo "${memory_mb}M" >"${cgroups[0]}/memory.max"
        ((quota)) && echo $quota >"${cgroups[0]}/cpu.max"
    fi
    export JOB_CGROUP=${cgroups[-1]}
}

start_job() {
    for cgroup in "${cgroups[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
    cd /proj/run || exit
    as_user setsid bash -c 'exec bash job.sh </dev/null >job.out 2>&1'
}

play() {
    local folder=/share/plan/$name
    # It sets nfs, yama, hidepid, memory_mb, cpu_percent and settle_seconds.
    source "$folder.sh"
    echo "$yama" >/proc/sys/kernel/yama/ptrace_scope
    mount -o "remount,hidepid=$hidepid" /proc
    nfs-server run "cp -r $folder /export/proj/run && chown -R $USER_ID:$USER_ID /export/proj/run"
    # In version 4, paths start at the export.
    local export=/proj
    [ "$nfs" = 3 ] && export=/export/proj
    mount -t nfs -o "vers=$nfs,hard,nosharecache" "filer:$export" /proj
    make_cgroups
    if [ -e "$folder/before.sh" ]; then
        (cd /proj/run && as_user bash before.sh &>/dev/null) &
        sleep 3
    fi
    start_job &
    local job=$!
    disown
    [ -e "$folder/host.sh" ] && setsid bash "$folder/host.sh" &
    local host_script=$!
    sleep "$settle_seconds"
    local start=$SECONDS
    # Users have folders on NFS in their PATH, and bwhy must outlive those too.
    local capture=(/usr/bin/timeout 200 "$BWHY" capture "pid/$job" -o "/home/user/$name.json")
    (as_user PATH=/proj/bin:/usr/bin "${capture[@]}") |& cat
    echo "$name: $((SECONDS - start)) s"
    grep -qs '^State:.[^Z]' "/proc/$job/status" || touch "/share/out/$name.ended"
    cp "/home/user/$name.json" /share/out/

    kill -- "-$host_script" 2>/dev/null
    nfs-server start
    nfs-server run "date -s @$(date +%s) >/dev/null"
    freeze-job undo
    (as_user kill -KILL -1)
    umount -l /proj
    nfs-server run "cp job.out /share/out/$name.out; cd /; fuser -sk /export/proj/run; rm -rf /export/proj/run"
    rm -rf /home/user/{*,.[a-z]*}
}

# The first start reads all of Python over 9p, which would eat up the time that a look may take.
(as_user "$BWHY" pid $$ &>/dev/null)
until [ -e /share/filer-is-up ]; do sleep 1; done
for plan in /share/plan/*.sh; do
    name=$(basename "$plan" .sh)
    play
done
echo o >/proc/sysrq-trigger
sleep 60
