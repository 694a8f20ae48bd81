# The NFS server. It then runs each line that the other guest sends over their serial cable.
modprobe -a virtio_net nfsd
ip link set lo up
ip address add 10.9.0.1/24 dev eth0
ip link set eth0 up
mkdir -p /export /run/rpcbind
mount -t tmpfs -o size=600m tmpfs /export
mkdir /export/proj
mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
rpc.statd --no-notify
exportfs -o rw,no_root_squash,no_subtree_check,fsid=0 10.9.0.2:/export
rpc.mountd
rpc.nfsd --grace-time 10 4

stty -F /dev/ttyS1 raw -echo
touch /share/filer-is-up
while read -r line; do
    (eval "$line") </dev/null >&2
    echo over
done <>/dev/ttyS1 >&0
