package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"

	"github.com/docket-ledger/docket/engine/sandbox/guest"
	"github.com/docket-ledger/docket/event"
)

// player answers from a recording, and never from the real world.
type player struct {
	recording
	outcome event.SandboxOutcome
	reached bool

	played     int
	seeded     *rand.ChaCha8
	stopped    bool
	difference string
}

// cutOff reports whether the recorded execution ended at a moment that does not follow from its answers.
func (p *player) cutOff() bool {
	return p.outcome == event.SandboxOutOfTime || p.outcome == event.SandboxInterrupted
}

func (p *player) answer(x *execution, ask string, _ func() answer) answer {
	if p.played == len(p.Exchanges) {
		p.differ(x, "it asks %.200s, after the last recorded question", ask)
	}
	recorded := p.Exchanges[p.played]
	if p.played++; ask != recorded.Ask {
		p.differ(x, "its question %d is %.200s, and was %.200s", p.played, ask, recorded.Ask)
	}
	if recorded.Stopped && !p.cutOff() && p.outcome != event.SandboxStopped && p.outcome != event.SandboxHostLimit {
		p.differ(x, "its question %d has no answer, though it ended as %s", p.played, p.outcome)
	}
	if p.stopped = recorded.Stopped || p.cutOff() && p.played == len(p.Exchanges); p.stopped {
		x.stop(p.outcome, "")
	}
	if strings.HasPrefix(ask, "random_get ") && !x.grants.Random {
		p.checkRandom(x, recorded.Data)
	}
	return recorded.answer
}

// checkRandom holds recorded bytes against the next that the seed gives.
func (p *player) checkRandom(x *execution, given []byte) {
	if p.seeded == nil {
		p.seeded = rand.NewChaCha8(p.Seed)
	}
	want := make([]byte, len(given))
	if _, _ = p.seeded.Read(want); !bytes.Equal(given, want) { // it never fails
		p.differ(x, "the answer to its question %d does not follow from the recorded seed", p.played)
	}
}

// checkRequest holds the answer that was just played against the manifest, under which the host would have given it.
func (p *player) checkRequest(x *execution, request guest.Request) {
	var response guest.Response
	_ = json.Unmarshal(p.Exchanges[p.played-1].Reply, &response) // a reply that is none has no status
	requested, err := url.Parse(request.URL)
	if err == nil {
		_, err = x.grants.match(request.Method, requested)
	}
	switch {
	case err != nil:
		p.differ(x, "its question %d has an answer, and the manifest denies %.200q", p.played, request.Method+" "+request.URL)
	case response.Status != 0 && !p.reached:
		p.differ(x, "a server answered its question %d, and the record says that it reached nothing", p.played)
	}
}

// checkVariable is checkRequest for a variable, whose value the manifest determines.
func (p *player) checkVariable(x *execution, name string) {
	var given string
	value, granted := x.grants.environment(x.idempotencyKey)[name]
	if !granted || json.Unmarshal(p.Exchanges[p.played-1].Reply, &given) != nil || given != value {
		p.differ(x, "the answer to its question %d is not what the manifest has for %.200q", p.played, name)
	}
}

func (p *player) differ(x *execution, format string, args ...any) {
	p.difference = fmt.Sprintf(format, args...)
	x.stop(event.SandboxFailed, "")
}

// compare returns the first difference between a finished execution and the recording.
func (p *player) compare(x *execution) string {
	switch {
	case p.difference != "":
		return p.difference
	case x.outcome != p.outcome:
		return fmt.Sprintf("it ends as %s, and ended as %s", x.outcome, p.outcome)
	case p.played < len(p.Exchanges):
		return fmt.Sprintf("it ends after %d of the %d recorded questions", p.played, len(p.Exchanges))
	case p.cutOff():
		return ""
	case x.outputDigest() != p.Output:
		return fmt.Sprintf("its output has the SHA-256 %s, and had %s", x.outputDigest(), p.Output)
	case x.messages() != p.Stderr:
		return fmt.Sprintf("its standard error is %.200q, and was %.200q", x.messages(), p.Stderr)
	}
	return ""
}
