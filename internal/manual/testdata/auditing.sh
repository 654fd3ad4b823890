docket demo --out .
@run docket-verify
cp trust.txt demo.txt

# The operator makes a governed run, and hands over its capsule and its policy.
docket keygen supervisor
echo "{default: allow, approvers: [{name: supervisor, key: $(cat supervisor.pub)}]}" >policy.yaml
echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay"}}' |
	docket mcp --dir .docket --policy policy.yaml -- sh -c 'read -r call; echo "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"'
docket export --all -o run.capsule
docket trust >trust.txt
exits 4 docket-verify --trust trust.txt --require-conduct lawful run.capsule
@run docket policy check
@run --require-conduct as-recorded
@run --since

mv demo.txt trust.txt
@run --html
grep -q '^verdict,' report.csv
