@replace go run ./cmd/docket demo => (cd "$CHECKOUT" && go run ./cmd/docket demo) >demo.txt
@run demo
prints 'cat demo.txt' '...verified: ...tampered: ...'
@skip it asks the network, and runs these very tests
cp "$sample" transcript.jsonl
@run docket import
grep -q 'intact and complete' report.html
