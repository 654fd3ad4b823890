package timeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// How many lines an entry gets: what people said is read, and data is glanced at.
const (
	speechLines = 12
	dataLines   = 3
)

type entry struct {
	label, text string
	lines       int
}

func data(label string, parts ...string) entry { return entry{label, join(parts...), dataLines} }

// join puts a colon between the parts that are not empty.
func join(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ": ")
}

func words[T ~string](term T) string { return strings.ReplaceAll(string(term), "_", " ") }

// describeIn does not let an observed run, which takes any event, seem to hold a signature or a proof.
func describeIn(mode event.Mode, e event.Event) entry {
	described := describe(e)
	switch e.Body.(type) {
	case event.Ruling, event.Decision, event.Dispatch:
		if mode == event.Observed {
			return data("unchecked", "nothing in an observed run is checked, and it claims", described.label, described.text)
		}
	}
	return described
}

func describe(e event.Event) entry {
	switch body := e.Body.(type) {
	case event.RunOpened:
		return data("opened", describeOpening(e, body))
	case event.RunSealed:
		return data("sealed", describeSeal(body), payloadText(e))
	case event.Message:
		return describeMessage(e, body)
	case event.ModelCall:
		return describeModelCall(e, body)
	case event.ToolCall:
		if body.Replaces != 0 {
			return entry{"call", fmt.Sprintf("in place of call %d: %s", body.Replaces, describeCall(e, body)), speechLines}
		}
		return entry{"call", describeCall(e, body), speechLines}
	case event.ToolResult:
		return describeResult(e, body)
	case event.SourceRecord:
		return data("source", compacted(payloadText(e)))
	case event.Unparsed:
		return data("unparsed", payloadText(e))
	case event.LedgerCreated:
		return data("created", body.Origin, strings.Join(body.Keys, " "), Succession(body.Succeeds))
	case event.LedgerUpgraded:
		return data("upgraded", fmt.Sprintf("new runs open under version %d of the rules", body.Rules))
	case event.LedgerRestarted:
		return data("restarted", "the last writer did not close the ledger")
	case event.LedgerRestored:
		if body.InDoubt {
			return data("restored", fmt.Sprintf("from %d events; later ones are lost, and may have held dispatches", body.Size))
		}
		return data("restored", fmt.Sprintf("from %d events; later ones are lost, and held no dispatch that was carried out", body.Size))
	case event.RestoreSettled:
		return data("settled", "the operator says that what was lost is accounted for", noteText(e))
	case event.RunRestored:
		return data("restored", "events of the run may be lost, so it is paused")
	case event.Erasure:
		return data("erased", fmt.Sprintf("run %d, events %d to %d", body.Run, body.FirstSeq, body.LastSeq), noteText(e))
	case event.KeyRotated:
		if body.Lost {
			return data("new key", body.New, "the old key was lost")
		}
		return data("new key", body.New)
	case event.Hold:
		return data("hold", fmt.Sprintf("run %d", body.Run), noteText(e))
	case event.HoldReleased:
		return data("released", fmt.Sprintf("run %d", body.Run), noteText(e))
	case event.Retention:
		return data("retention", Retention(time.Duration(body.Period)*time.Microsecond), noteText(e))
	}
	return describeGoverned(e)
}

func describeGoverned(e event.Event) entry {
	call := func(id uint64) string { return fmt.Sprintf("call %d", id) }
	switch body := e.Body.(type) {
	case event.FingerprintKey:
		return data("key", "drawn to recognise repeated actions")
	case event.RunResumed:
		return data("resumed", "a new driver took over")
	case event.Decision:
		return data(string(body.Outcome), describeDecision(body), words(body.Cause), payloadText(e))
	case event.Ruling:
		subject := call(body.Call)
		if body.Act == event.Cancel {
			subject = "the run"
		}
		until := time.UnixMicro(body.Expires).UTC().Format(time.DateTime)
		return data("person", subject, fmt.Sprintf("%s, signed by %s, good until %s", words(body.Act), body.Key, until), payloadText(e))
	case event.RulingRefused:
		return data("refused", call(body.Call), "a ruling that does not count", words(body.Cause))
	case event.ApprovalExpired:
		return data("expired", call(body.Call), "it needs approval again")
	case event.Dispatch:
		attempt := fmt.Sprintf("attempt %d", body.Attempt)
		if len(body.Token) > 0 {
			attempt += ", with a continuation token"
		}
		return data("dispatch", call(body.Call), attempt)
	case event.Doubt:
		return data("in doubt", call(body.Call), words(body.Cause), payloadText(e))
	case event.CallAbandoned:
		return data("given up", call(body.Call), words(body.Cause), payloadText(e))
	case event.Intervention:
		return data("intervene", fmt.Sprintf("for the finding %s at event %d", body.Rule, body.Event))
	case event.Custom:
		if body.Name == event.UngovernedCall {
			return entry{"bypass", join("a tool ran without a decision, while its client could not reach the ledger", payloadText(e)), speechLines}
		}
	case event.Breaker:
		return data("breaker", body.Tool, words(body.To))
	}
	for _, describe := range []func(event.Event) (entry, bool){describeReview, describeSandbox, describeActivity} {
		if described, known := describe(e); known {
			return described
		}
	}
	return data("event", e.Body.Type(), payloadText(e))
}

func describeOpening(e event.Event, body event.RunOpened) string {
	text := string(body.Mode)
	if body.Continues != 0 {
		text += fmt.Sprintf(", continuing run %d", body.Continues)
	}
	if body.Charter != nil {
		return fmt.Sprintf("%s under the policy %s, with %s and %s%s", text, body.Charter.Policy,
			output.Count(len(body.Charter.Tools), "tool"), output.Count(len(body.Charter.Approvers), "approver"), describeShadow(body.Charter.Shadow))
	}
	details, _ := rawjson.Parse(e.Heading().Details)
	if file := details.Get("file"); file.IsString() {
		return text + ", " + describeOrigin(details)
	}
	return join(text, string(details.Bytes()))
}

func describeShadow(terms *event.ShadowTerms) string {
	if terms == nil {
		return ""
	}
	var limits []string
	for _, listed := range terms.Limits {
		limits = append(limits, fmt.Sprintf("%s up to %d", listed.Tool, listed.Limit))
	}
	return fmt.Sprintf("; it may hide calls, limited in %s: %s", terms.Amount, strings.Join(limits, ", "))
}

func describeSeal(body event.RunSealed) string {
	text := words(body.End)
	if body.Reason != "" {
		text += " (" + words(body.Reason) + ")"
	}
	if body.Evidence != 0 {
		text += fmt.Sprintf(", on the evidence of event %d", body.Evidence)
	}
	for _, call := range body.InDoubt {
		text += fmt.Sprintf(", call %d still in doubt", call)
	}
	return text
}

func describeDecision(body event.Decision) string {
	text := fmt.Sprintf("call %d", body.Call)
	if len(body.Proof) > 0 {
		text += ", with a proof that it is within the limits"
	}
	var needs []string
	if body.Review != "" {
		needs = append(needs, "the review "+body.Review)
	}
	if body.Approvals > 0 {
		needs = append(needs, output.Count(body.Approvals, "approval"))
	}
	if len(needs) > 0 {
		text += " needs " + strings.Join(needs, " and ")
	}
	return text
}

func describeMessage(e event.Event, body event.Message) entry {
	text := cmp.Or(spokenText(e), "(no text)")
	if body.Role == event.RoleSystem {
		return data(string(body.Role), text)
	}
	return entry{string(body.Role), text, speechLines}
}

func describeCall(e event.Event, body event.ToolCall) string {
	if body.Hidden != nil {
		return fmt.Sprintf("hidden: its tool and arguments are behind the commitment %.16s (%s)", body.Hidden.Value, body.Hidden.Algorithm)
	}
	tool, arguments := Action(e)
	return tool + " " + arguments
}

func describeResult(e event.Event, body event.ToolResult) entry {
	label, of := "result", fmt.Sprintf("call %d", body.Call)
	if body.Call == 0 {
		of = "no open call"
	}
	if !body.Status.Succeeded() {
		label = "failure"
	}
	if body.Status == event.StatusErred {
		of += " (erred, and may have had an effect)"
	} else if body.Status != event.StatusOK && body.Status != event.StatusFailed {
		of += " (" + words(body.Status) + ")"
	}
	if e.Payload.State == event.Absent {
		return data(label, of, "(not recorded)")
	}
	return data(label, of, cmp.Or(spokenText(e), "(empty)"))
}

func payloadText(e event.Event) string {
	if state := e.Payload.State; state == event.Withheld || state == event.Erased {
		return "(" + string(state) + ")"
	}
	return string(e.Payload.Bytes)
}

// compacted takes the layout out of JSON, so that a few lines show more of it.
func compacted(text string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return text
	}
	return compact.String()
}
