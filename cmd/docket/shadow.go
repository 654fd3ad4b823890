package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/engine/shadow"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
)

const setupHelp = `Make the keys for proofs about hidden calls. The proving key goes to FILE, and is for the
operator; it is not secret. The policy's lines, with the verifying key, go to stdout.

The proofs are a SNARK (Groth16 on BN254) with a trusted set-up: whoever runs this command
could keep its randomness and forge any proof. So the party that relies on the proofs runs it,
and never the operator. One set-up serves any tools and limits.`

func (a *app) shadowCommand() *cobra.Command {
	command := a.command("shadow", "Work with proofs about hidden calls", 0, -1, func([]string) error { return usage("expected: docket shadow setup FILE") })
	setup := a.command("setup FILE", "Make the keys for proofs about hidden calls; whoever runs this can forge them", 1, 1, a.shadowSetup)
	setup.Long = setupHelp
	command.AddCommand(setup)
	return command
}

func (a *app) shadowSetup(args []string) error {
	path := args[0]
	if path == "-" {
		return usage("the proving key needs a file, since the policy's lines go to stdout")
	}
	if _, err := os.Lstat(path); err == nil {
		return hinted{fmt.Errorf("%s is there already", path), "runs under its policy need that key, and no set-up can be repeated; name another file"}
	}
	prover, err := shadow.Setup()
	if err != nil {
		return err
	}
	proving, err := prover.MarshalBinary()
	if err != nil {
		return err
	}
	if err := output.SaveFileAs(output.Public, path, proving); err != nil {
		return err
	}
	terms := event.ShadowTerms{Circuit: shadow.Circuit, Key: prover.VerifyingKey()}
	fmt.Fprintf(os.Stderr, "note: whoever ran this set-up could forge proofs, so it must be the party that relies on them\n"+
		"note: give %s to the operator, and fill in the policy's lines; docket policy check then prints what pins them\n", output.Line(path))
	return a.result(map[string]any{"file": path, "circuit": terms.Circuit, "key": terms.Key, "digest": terms.KeyDigest()}, policyLines(terms))
}

// policyLines leaves what is the author's to decide as comments, so that the policy is refused until they have.
func policyLines(terms event.ShadowTerms) string {
	var lines strings.Builder
	fmt.Fprintf(&lines, `shadow:
  # amount: cents             # the argument that the limits bound
  # limits: {refund: 10000}   # the tools that may be hidden, each with the highest amount of one call
  # rules: waive              # the limits alone decide a hidden call; with apply the rules do too, unproved
  circuit: %s
  key: |
`, terms.Circuit)
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(terms.Key)), 112) {
		fmt.Fprintf(&lines, "    %s\n", line)
	}
	return lines.String()
}
