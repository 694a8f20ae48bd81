alias cp 'cp -i'
alias ll 'ls -l'
setenv PROJECT kestrel
