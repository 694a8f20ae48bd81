mkdir -p pdk/stdcells
printf 'INVX1\nNAND2X1\nDFFX1\n' > pdk/stdcells/cells.lst
chmod 555 pdk/stdcells
exec sleep 7200
