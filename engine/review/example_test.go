package review_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/review"
)

const policy = `
rules:
  - {name: answers, when: tool == "answer", then: allow, review: second-opinion}
reviews:
  second-opinion:
    debate: {red: critic, blue: author}
`

// scripted stands in for a real model.
func scripted(_ context.Context, request model.Request) (model.Reply, error) {
	wrong := strings.Contains(request.Messages[0].Text, `"text":"Sydney"`)
	var text string
	switch {
	case strings.Contains(request.System, `"vote"`):
		text = fmt.Sprintf(`{"vote": %q, "confidence": 0.95}`, map[bool]string{true: "no", false: "yes"}[wrong])
	case strings.Contains(request.System, "You are blue"):
		text = "Red is right.\n```json\n" + `{"move": "revise", "revision": "Canberra"}` + "\n```"
	case wrong:
		text = "That is only the largest city!" // no JSON, so it counts as a challenge
	default:
		text = `{"move": "concede"}`
	}
	return model.Reply{Message: model.Message{Text: text}}, nil
}

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "docket-")
	defer os.RemoveAll(dir)
	rules, err := gate.Parse([]byte(policy))
	if err != nil {
		log.Panic(err)
	}
	voter := review.Voter{Model: model.Model{Name: "scripted", Client: model.ClientFunc(scripted)}}
	eng, err := engine.Open(dir, engine.Config{
		Policy: rules, Answers: true, Models: []string{"scripted"}, Voters: map[string]engine.Voter{"critic": voter, "author": voter},
	})
	if err != nil {
		log.Panic(err)
	}
	defer eng.Close()

	run, err := eng.Start(ctx, "capital-of-australia")
	if err != nil {
		log.Panic(err)
	}
	if _, err := run.Call(ctx, "answer", `{"text": "Sydney"}`); err != nil {
		log.Panic(err)
	}
	answer, err := engine.ReadAnswer(ctx, eng.Ledger(), run.ID())
	if err != nil {
		log.Panic(err)
	}
	for _, argument := range answer.Review.Debate {
		fmt.Println(argument.Voter, argument.Move)
	}
	fmt.Println(answer.Text, answer.Verified, answer.Confidence)
	// Output:
	// critic challenge
	// author revise
	// critic concede
	// Canberra true 0.95
}
