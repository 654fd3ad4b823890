package model_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/model"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "docket-")
	defer os.RemoveAll(dir)
	eng, err := engine.Open(dir, engine.Config{Models: []string{"planner"}, Answers: true})
	if err != nil {
		log.Panic(err)
	}
	defer eng.Close()

	// This model is scripted. The packages openai and anthropic have clients for real ones.
	client := model.ClientFunc(func(context.Context, model.Request) (model.Reply, error) {
		return model.Reply{Message: model.Message{Text: "Paris."}, InputTokens: 20, OutputTokens: 2}, nil
	})
	planner := model.Planner{Model: model.Model{Name: "planner", Client: client}, Prompt: "What is the capital of France?"}

	run, err := eng.Start(ctx, "capital")
	if err != nil {
		log.Panic(err)
	}
	if err := run.Drive(ctx, planner, engine.Answered); err != nil {
		log.Panic(err)
	}
	answer, err := engine.ReadAnswer(ctx, eng.Ledger(), run.ID())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(answer.Text, run.State().Tokens, "tokens")
	// Output: Paris. 22 tokens
}
