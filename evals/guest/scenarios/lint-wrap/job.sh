echo "lint: soc_top"
perl run_lint.pl
