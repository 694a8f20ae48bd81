create table if not exists nodes (taxid integer primary key, parent integer, name text);
.import --csv nodes.csv nodes
with recursive lineage(taxid, depth) as (
  select 562, 0
  union all
  select n.parent, l.depth + 1 from nodes n join lineage l on n.taxid = l.taxid
)
select max(depth) from lineage;
