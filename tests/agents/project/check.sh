set -e
python3 -B -c 'from prices import total; assert total([2, 3]) == 5; assert total([9], 4) == 5'
echo "2 checks passed"
