package main

import (
	"context"
	"strings"

	"github.com/docket-ledger/docket/engine/model"
)

// The models of this example are scripted. For a real one, take the client from engine/model/openai or engine/model/anthropic.

func scripted(name string, reply func(model.Request) model.Message) model.Model {
	return model.Model{Name: name, Parameters: model.Parameters{ID: "scripted"}, Client: model.ClientFunc(
		func(_ context.Context, request model.Request) (model.Reply, error) {
			return model.Reply{Message: reply(request)}, nil
		},
	)}
}

// plans asks for the refund, and then tells the customer its receipt.
func plans(request model.Request) model.Message {
	results := request.Messages[len(request.Messages)-1].Results
	if len(results) == 0 {
		return model.Message{Calls: []model.Call{{Tool: "refund", Arguments: `{"order": "A-7", "amount": 480}`}}}
	}
	return model.Message{Text: "The refund of order A-7 came back with " + strings.TrimSpace(results[0].Text)}
}

// votes says onRefund about the refund, and accepts the answer.
func votes(onRefund string) func(model.Request) model.Message {
	return func(request model.Request) model.Message {
		if strings.Contains(request.Messages[0].Text, `"proposal":{"tool":"refund"`) {
			return model.Message{Text: onRefund}
		}
		return model.Message{Text: `{"vote": "yes", "confidence": 0.95, "reason": "it reports the receipt"}`}
	}
}

var voterScripts = map[string]string{
	"primary":   `{"vote": "yes", "confidence": 0.9, "reason": "the customer asked for it"}`,
	"secondary": "Looks fine to me!",
	"auditor":   "```json\n" + `{"vote": "no", "confidence": 0.8, "reason": "nobody has seen the damage"}` + "\n```",
}
