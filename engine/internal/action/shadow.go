package action

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/docket-ledger/docket/event"
)

// Opening returns what a commitment to the action hides, but for its blinding. The error says why
// the action is not within the terms. Even then the opening is this action's and no other's.
func (a Action) Opening(terms *event.ShadowTerms) (event.ShadowOpening, error) {
	canonical := a.canonical()
	opening := event.ShadowOpening{Tool: a.Tool, Arguments: sha256.Sum256(slices.Concat([]byte("docket/shadow-arguments/v1\x00"), canonical))}
	// Every unpaired surrogate parses as U+FFFD, so one digest would stand for texts that a tool may tell apart.
	ambiguous := a.Fault == nil && bytes.Contains(canonical, []byte("\ufffd")) && escapedSurrogate.Match(a.Arguments)
	if ambiguous {
		opening.Arguments = sha256.Sum256(slices.Concat(opening.Arguments[:], a.Arguments))
	}
	limit, listed := terms.Limit(a.Tool)
	switch {
	case !listed:
		return opening, fmt.Errorf("the tool %.128q is not one that the run may hide", a.Tool)
	case a.Fault != nil:
		return opening, a.Fault
	case ambiguous:
		return opening, errors.New("the arguments may hold an unpaired surrogate")
	}
	// Digits alone, and no more than a float64 holds, are read as the same number by every tool.
	written, _ := a.Parsed[terms.Amount].(json.Number)
	amount, err := strconv.ParseUint(string(written), 10, 53)
	if err != nil {
		return opening, fmt.Errorf("the argument %q must be a whole number from 0 to 2^53 - 1, written in digits alone", terms.Amount)
	}
	if opening.Amount = amount; amount > limit {
		return opening, fmt.Errorf("%s is %d, and a hidden call of %s is limited to %d", terms.Amount, amount, a.Tool, limit)
	}
	return opening, nil
}
