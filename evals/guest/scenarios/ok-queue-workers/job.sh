worker() {
    while ((SECONDS < 1800)); do
        {
            flock 9
            id=$(($(cat next_id) + 1))
            echo "$id" >next_id
        } 9>>queue.lock
        best=$(sqlite3 :memory: "with recursive c(x) as (select 1 union all select x + 1 from c where x < 400000) select max((x * $id) % 99991) from c")
        {
            flock 9
            sqlite3 results.db "insert into result values ($id, $1, $best)"
            echo "case $id done by worker $1"
        } 9>>queue.lock
    done
}
echo 0 >next_id
sqlite3 results.db 'create table if not exists result (id, worker, best)'
worker 1 &
worker 2 &
wait
