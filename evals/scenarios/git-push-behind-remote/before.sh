export GIT_AUTHOR_NAME=mira GIT_AUTHOR_EMAIL=mira@localhost GIT_COMMITTER_NAME=mira GIT_COMMITTER_EMAIL=mira@localhost
git init -q --bare -b main qor.git
git init -q -b main seed && cd seed
echo "block,wns" > summary.csv && git add . && git commit -qm "Start table" && git push -q ../qor.git main
(cd .. && git clone -q qor.git results)
echo "alu,-0.02" >> summary.csv && git commit -qam "Add alu" && git push -q ../qor.git main
cd .. && rm -rf seed
[ "$(id -u)" = 0 ] && chown -R nobody qor.git results
exec sleep 7200
