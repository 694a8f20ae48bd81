BEGIN { while (getline gene < list) wanted[gene] = 1 }
$3 in wanted
