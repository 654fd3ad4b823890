package verify_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/docket-ledger/docket/verify"
)

func Example() {
	read := func(name string) *bytes.Reader {
		content, err := os.ReadFile("../testvectors/data/" + name)
		if err != nil {
			log.Fatal(err)
		}
		return bytes.NewReader(content)
	}
	trust, err := verify.ParseTrust(read("trust/log.txt"))
	if err != nil {
		log.Fatal(err)
	}
	result, err := verify.Evidence(read("capsule/one-run.capsule"), trust, verify.Options{RequireSealed: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Runs[0].Name, result.Runs[0].Events, result.Conduct)

	_, err = verify.Evidence(read("capsule/event-left-out.capsule"), trust, verify.Options{})
	fmt.Println(err)
	// Output:
	// alpha 5 not-judged
	// incomplete: run 1, event 2: it is in the log, and missing from the capsule
}
