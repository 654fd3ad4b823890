package models

import (
	"errors"
	"fmt"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/anthropic"
	"github.com/docket-ledger/docket/event"
)

// anthropic makes the service directly, because the SDK's client looks for credentials and URLs by itself.
func (s server) anthropic() (*sdk.MessageService, model.Client) {
	service := sdk.NewMessageService(option.WithBaseURL(s.URL+"/"), option.WithAPIKey(key), option.WithMaxRetries(0))
	return &service, must(anthropic.New(anthropic.Config{URL: s.URL, Key: key}))
}

func TestTheMessagesAPI(t *testing.T) {
	s := serve(t, 200, `{"id":"msg_1","type":"message","role":"assistant","model":"big-1-0301","stop_reason":"tool_use","content":[
		{"type":"thinking","thinking":"hm","signature":"c2ln"},{"type":"text","text":"Let me look."},
		{"type":"redacted_thinking","data":"ZGF0YQ=="},{"type":"tool_use","id":"c1","name":"look","input":{"n":1}}],
		"usage":{"input_tokens":2,"cache_creation_input_tokens":4,"cache_read_input_tokens":6,"output_tokens":3}}`)
	service, client := s.anthropic()
	parameters := sdk.MessageNewParams{
		Model: "big-1", MaxTokens: 2000, System: []sdk.TextBlockParam{{Text: system}},
		OutputConfig: sdk.OutputConfigParam{Effort: sdk.OutputConfigEffortHigh}, CacheControl: sdk.NewCacheControlEphemeralParam(),
		Messages: []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(prompt))},
		Tools: []sdk.ToolUnionParam{{OfTool: &sdk.ToolParam{
			Name: "look", Description: sdk.String("Looks."), InputSchema: sdk.ToolInputSchemaParam{Properties: properties},
		}}},
	}
	message := must(service.New(t.Context(), parameters))
	call, usage := message.Content[3], message.Usage
	parameters.Messages = append(parameters.Messages, message.ToParam(), sdk.NewUserMessage(sdk.NewToolResultBlock(call.ID, "refused", true)))
	must(service.New(t.Context(), parameters))
	s.converse(t, client, nil, model.Reply{
		Message: model.Message{Text: message.Content[1].Text, Calls: []model.Call{{ID: call.ID, Tool: call.Name, Arguments: string(call.Input)}}},
		Model:   message.Model, OutputTokens: uint64(usage.OutputTokens), CachedTokens: uint64(usage.CacheReadInputTokens),
		InputTokens: uint64(usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens),
	})
}

func TestAnthropicsReasonsToStop(t *testing.T) {
	for reason, fault := range map[sdk.StopReason]event.ModelFault{
		sdk.StopReasonRefusal: event.Refusal, sdk.StopReasonMaxTokens: event.CutOff,
		sdk.StopReasonPauseTurn: event.CutOff, sdk.StopReasonModelContextWindowExceeded: event.CutOff,
	} {
		_, client := serve(t, 200, fmt.Sprintf(`{"stop_reason":%q,"content":[]}`, reason)).anthropic()
		wantFault(t, client, fault, "")
	}
}

func TestAnthropicsSpentQuota(t *testing.T) {
	service, client := serve(t, 429, `{"type":"error","error":{"type":"rate_limit_error","message":"no more",
		"details":{"error_code":"enforced_spend_limit_reached"}}}`).anthropic()
	_, err := service.New(t.Context(), sdk.MessageNewParams{Model: "big-1", MaxTokens: 1})
	failure, _ := errors.AsType[*sdk.Error](err)
	if failure == nil || failure.Details.AsAny() == nil {
		t.Fatalf("the SDK does not know the code: %v", err)
	}
	wantFault(t, client, event.BadRequest, "quota is used up ("+failure.Details.ErrorCode)
}
