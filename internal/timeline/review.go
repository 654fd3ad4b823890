package timeline

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/rawjson"
)

func describeReview(e event.Event) (entry, bool) {
	call := func(id uint64) string { return fmt.Sprintf("call %d", id) }
	switch body := e.Body.(type) {
	case event.Poll:
		return data("poll", call(body.Call)), true
	case event.Argument:
		who := body.Voter
		if body.Spoiled != "" {
			who += fmt.Sprintf(" (spoiled, %s)", body.Spoiled)
		}
		return entry{string(body.Move), join(call(body.Call), who, memberText(e, "reason")), speechLines}, true
	case event.Vote:
		return data("vote", call(body.Call), Vote(body), payloadText(e)), true
	case event.Tally:
		return data("tally", call(body.Call), Tally(body), routeInWords[body.Route]), true
	case event.Context:
		return data("context", describeContext(body)), true
	case event.ModelBreaker:
		return data("breaker", "the model "+body.Model, words(body.To)), true
	}
	return entry{}, false
}

var routeInWords = map[event.Route]string{
	event.Proceed: "it goes on", event.ToPerson: "a person is asked", event.ToFallback: "its fallback is taken",
	event.ToNobody: "it is halted, as there are too few approvers to ask",
}

// Vote returns who voted, and how.
func Vote(vote event.Vote) string {
	switch {
	case vote.Spoiled != "":
		return fmt.Sprintf("%s counts against (spoiled, %s)", vote.Voter, vote.Spoiled)
	case vote.Yes:
		return fmt.Sprintf("%s says yes (%s)", vote.Voter, confidence(vote.Confidence))
	}
	return fmt.Sprintf("%s says no (%s)", vote.Voter, confidence(vote.Confidence))
}

// Tally returns how a review came out.
func Tally(tally event.Tally) string {
	switch {
	case tally.Yes+tally.Against == 0:
		return "the planner's " + confidence(tally.Confidence)
	case tally.Accepted:
		return fmt.Sprintf("accepted, %d for and %d against (%s)", tally.Yes, tally.Against, confidence(tally.Confidence))
	}
	return fmt.Sprintf("not accepted, %d for and %d against", tally.Yes, tally.Against)
}

func confidence(millionths uint64) string {
	return fmt.Sprint("confidence ", float64(millionths)/event.FullConfidence)
}

func describeContext(body event.Context) string {
	text := map[event.ContextSource]string{
		event.FromUser: "takes in the user's message", event.FromTools: "takes in what came of the calls", event.FromRun: "carried over from the earlier run",
	}[body.Source]
	if body.Confidence != nil {
		text += " (" + confidence(*body.Confidence) + ")"
	}
	return text
}

func describeModelCall(e event.Event, body event.ModelCall) entry {
	usage := fmt.Sprintf("%s in, %s out", output.Count(body.InputTokens, "token"), output.Number(body.OutputTokens))
	if body.Fault != "" {
		return data("model", body.Model, words(body.Fault), usage, memberText(e, "error"))
	}
	// The engine's record of an attempt repeats a voter's reply, which the vote shows.
	if attempt, _ := rawjson.Parse(e.Payload.Bytes); attempt.Get("attempt").Exists() {
		if attempt.Get("tokens_estimated").IsTrue() {
			usage += " (estimated)"
		}
		return data("model", body.Model, memberText(e, "model"), usage)
	}
	return data("model", body.Model, usage, payloadText(e))
}

// memberText returns one text of a JSON payload, and any other payload as it is.
func memberText(e event.Event, name string) string {
	if object, _ := rawjson.Parse(e.Payload.Bytes); object.Get(name).IsString() {
		return object.Get(name).Text()
	}
	return payloadText(e)
}
