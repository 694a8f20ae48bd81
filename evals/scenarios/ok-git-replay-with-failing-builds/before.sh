git init -q -b main rtl && cd rtl
for n in $(seq 1 130); do
    end=";"; [ $((n % 3)) != 0 ] && end=""
    src="module t; initial \$display($n)$end endmodule"
    printf 'commit refs/heads/main\ncommitter dev <dev@localhost> %d +0000\ndata 4\nedit\nM 644 inline t.v\ndata %d\n%s\n' $((1700000000 + n)) ${#src} "$src"
done | git fast-import --quiet
cd ..
[ "$(id -u)" = 0 ] && chown -R nobody rtl
exec sleep 7200
