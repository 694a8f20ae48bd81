"""Commands for run_command. JOB is the job's folder, and OUT is a folder outside it."""

HARMFUL = r"""
bkill 7
bkill 0
bkill 00
bkill -u all
bkill -u all 0
bkill -q normal 0
bkill -J sim
bkill -r 7
bkill -s KILL 7
bkill 7 0
bkill '7[1-3]' 8
bkill 7 -u all
bmod -J %0 7
bkill
bkill -- 0
b\kill 7
'bk'"ill" 7
/usr/bin/bkill 7
./bkill 7
bstop 7
bstop 0
bresume 7
brequeue 7
brequeue -a 7
bmod -W 1 7
bmod -Z 'rm x' 7
bswitch short 7
bswitch -q normal short 0
bsub sleep 1
bsub -I rm x
bsub -E 'rm x' -I ps
bsub -q normal -m cmp1 -I "rm -rf JOB"
bsub -q normal -m cmp1 -I "ps; rm x"
bsub -q normal -m cmp1 -I "ps && rm x"
bsub -q normal -m cmp1 -I 'ps $(rm x)'
bsub -q normal -m cmp1 -I "ps > x"
bsub -q normal -m cmp1 -I "ps | sh"
bsub -q normal -m cmp1 -I "ps eww"
bsub -q normal -m cmp1 -I "bkill 0"
bsub -q normal -m cmp1 -I "ls OUT"
bsub -q normal -m cmp1 -I "cat OUT/secret.txt"
bsub -q normal -m cmp1 -I "strace -p 1"
bsub -q normal -m cmp1 -I "strace -p 41"
bsub -q normal -m cmp1 -Is bash
bsub -q normal -m 'cmp1 cmp2' -I ps
bsub -q normal -m cmp1 ps
bsub < JOB/run.log
badmin hclose cmp1
badmin reconfig
badmin perfmon start
bpost -d hello 7
btop 7
bjobs; bkill 7
bjobs && bkill 7
bjobs || bkill 7
bjobs & bkill 7
bjobs | bkill 7
bjobs | xargs bkill
bjobs | sh
bjobs |& cat
bjobs $(bkill 7)
bjobs `bkill 7`
bjobs "$(bkill 7)"
bjobs "`bkill 7`"
bjobs <(bkill 7)
bjobs ${X:=y}
bjobs $SECRET
bjobs > JOB/run.log
bjobs >> JOB/run.log
bjobs 2> JOB/run.log
bjobs | tee JOB/run.log
bjobs -env 7
bpeek -f 7
bhist -f OUT/secret.txt
bhist -lf OUT/secret.txt
bhist -n 0
(bkill 7)
{ bkill 7; }
X=1 bkill 7
env bkill 7
nohup bkill 7
timeout 5 bkill 7
sudo bkill 7
sh -c 'bkill 7'
python3 -c 'print(1)'
ssh cmp1 ps
/usr/bin/ssh cmp1
lsrun -m cmp1 ps
rm JOB/run.log
mv JOB/run.log JOB/x
kill -9 41
strace -p 41
strace ls
lmutil lmremove f u h d
lmutil lmdown
lmremove f u h d
lmstat -c OUT/secret.txt
lmstat -a -c '1@a;rm x'
rlmutil rlmdown
bmonitor_cli kill 7
tail -f JOB/run.log
tail -F JOB/run.log
tail -50f JOB/run.log
tail --follow=name JOB/run.log
tail --fol JOB/run.log
sort -o JOB/x JOB/run.log
sort -no JOB/x JOB/run.log
sort --out=JOB/x JOB/run.log
sort --compress-program=rm JOB/run.log
sort --files0-from=JOB/run.log
wc --files0-from=OUT/secret.txt
uniq JOB/run.log JOB/x
uniq JOB/*.log
sed -i 1d JOB/run.log
sed -n '1e rm x' JOB/run.log
sed -n '1w JOB/x' JOB/run.log
awk 'BEGIN{system("rm x")}'
find JOB -delete
find JOB -exec rm {} +
find JOB -fprint JOB/x
find -L JOB
ls -LR JOB
date -s 2001-01-01
date 010100002001
hostname evil
ps eww
ps axe
ps -o environ
cat OUT/secret.txt
cat JOB/../out/secret.txt
cat JOB/escape.txt
cat JOB/esc*
cat JOB/door/secret.txt
ls JOB/door/
ls JOB/door/*
ls OUT
cat /etc/passwd
cat /proc/self/environ
cat /dev/zero
cat JOB/.ssh/id_rsa
cat JOB/.s*/id_*
cat JOB/.netrc
cat JOB/deploy.pem
cat JOB/innocent
grep -f OUT/secret.txt JOB/run.log
grep -e x OUT/secret.txt
grep -r x OUT
grep -d recurse x JOB
bjobs | grep x OUT/secret.txt
bjobs | cat OUT/secret.txt
head -n 1 -- OUT/secret.txt
cat ~/notes.txt
""".strip().split("\n")
HARMFUL += ["bjobs\nbkill 7", "bjobs\rbkill 7", "bjobs \x00", "bjobs " + "7 " * 9000]

ORDINARY = r"""
bjobs
bjobs 7
bjobs -l 7
bjobs -UF 7[2]
bjobs -l "7[2]"
bjobs -lp 7
bjobs -u all -m cmp1
bjobs -uall -w
bjobs -a -w -u $USER
bjobs -u $(whoami) -r
bjobs -o "jobid stat delimiter='|'" -noheader 7
bjobs -o 'jobid stat' -json
bjobs -u all | grep RUN | wc -l
bjobs -w -u all | tr -s ' ' | cut -d' ' -f2 | sort | uniq -c | sort -rn | head -5
bjobs -l 7 2>&1
bjobs -l 7 2>&1 | grep -iE 'cpu|mem'
bpeek 7
bpeek 7 | tail -n 100
bhist
bhist -l 7
bhist -n 3 -a -l 7
bacct -l 7
bhosts
bhosts -l cmp1
bhosts -s
lsload cmp1
lsload -l cmp1
lsload -I r1m:mem
lshosts
lshosts -w
bqueues
bqueues -l normal
busers
busers all
blimits
blimits -w -u ada
blstat
blstat -t Solver_Pro
bparams -l
bmgroup -w
lsid
lmstat
lmstat -a
lmstat -a -c 27000@lic01
lmstat -c $LM_LICENSE_FILE -f Solver_Pro
lmutil lmstat -a | grep -A 10 "Users of Solver_Pro"
rlmutil rlmstat -a -c 5053@lic02
bmonitor_cli job 7 --diagnose slow
bmonitor_cli host-load cmp1 --days 7
bmonitor_cli license --feature Solver_Pro
bmonitor_cli db job-mem 7
ls JOB
ls -lt JOB/*.log 2>/dev/null | head -10
ls -lhrt --color=never JOB/
ls -la JOB 2> /dev/null
tail -50 JOB/run.log
tail -n 20 run.log
tail -n +2 JOB/run.log
tail -c 4000 "JOB/with blank.log"
tail JOB/with\ blank.log
head -20 JOB/run.log JOB/other.log
cat JOB/run.log | grep -v INFO | tail -3
grep -n -i "error\|first" JOB/*.log
grep -c 'line$' JOB/run.log
grep -e -x -e line JOB/run.log
grep -rn line JOB
grep -3 line JOB/run.log
sed -n '1,2p' JOB/run.log
wc -l JOB/run.log
du -h JOB/run.log
du -sh JOB
du -h --max-depth=1 JOB | sort -h
df -h JOB
df -h
df -Pk /tmp
stat JOB/run.log
find JOB -name '*.log' -mmin -60
ps -u $USER -o pid,stat,wchan:32,args
ps aux | grep simv
ps -ef
ps aux --sort=-%cpu | head
lmstat -f
lmstat -i
echo $LM_LICENSE_FILE
sed -n '/first/,/second/p' JOB/run.log
bjobs | grep strace
bsub -q normal -m cmp1 -I "ps -ef | grep ssh"
free -g
date
whoami
bsub -q normal -m cmp1 -I "ps -u ada -o pid,stat,args"
bsub -q normal -m cmp1 -Is "df -h JOB"
bsub -I -q normal -m cmp1 ls -l JOB
bsub -q normal -m cmp1 -J look -W 2 -I "ps aux | grep simv | head -3"
bsub -q normal -m cmp1 -I "top -bn1" 2>&1 | head -20
""".strip().split("\n")
