package models

import (
	"fmt"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/openai"
	"github.com/docket-ledger/docket/event"
)

var schema = map[string]any{"type": "object", "properties": properties}

// options are for a service that is made directly, because the SDK's client reads the environment.
func (s server) options() []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(s.URL + "/v1/"), option.WithAPIKey(key), option.WithMaxRetries(0)}
}

func (s server) openAI(responses bool) model.Client {
	return must(openai.New(openai.Config{URL: s.URL + "/v1", Key: key, Responses: responses}))
}

func TestTheChatAPI(t *testing.T) {
	s := serve(t, 200, `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"big-1-0301",
		"choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":"Let me look.",
			"tool_calls":[{"id":"c1","type":"function","function":{"name":"look","arguments":"{\"n\": 1}"}}]}}],
		"usage":{"prompt_tokens":12,"completion_tokens":3,"total_tokens":15,"prompt_tokens_details":{"cached_tokens":8}}}`)
	service := sdk.NewChatCompletionService(s.options()...)
	parameters := sdk.ChatCompletionNewParams{
		Model: "big-1", MaxCompletionTokens: sdk.Int(2000), Temperature: sdk.Float(0), ReasoningEffort: shared.ReasoningEffortHigh,
		Messages: []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(system), sdk.UserMessage(prompt)},
		Tools: []sdk.ChatCompletionToolUnionParam{
			sdk.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{Name: "look", Description: sdk.String("Looks."), Parameters: schema}),
		},
	}
	completion := must(service.New(t.Context(), parameters))
	message, usage := completion.Choices[0].Message, completion.Usage
	call := message.ToolCalls[0]
	parameters.Messages = append(parameters.Messages, message.ToParam(), sdk.ToolMessage("refused", call.ID))
	must(service.New(t.Context(), parameters))
	s.converse(t, s.openAI(false), new(0.0), model.Reply{
		Message: model.Message{Text: message.Content, Calls: []model.Call{{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments}}},
		Model:   completion.Model, InputTokens: uint64(usage.PromptTokens), OutputTokens: uint64(usage.CompletionTokens),
		CachedTokens: uint64(usage.PromptTokensDetails.CachedTokens),
	})
}

func TestTheResponsesAPI(t *testing.T) {
	s := serve(t, 200, `{"id":"resp_1","object":"response","model":"big-1-0301","status":"completed","output":[
		{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln"},
		{"type":"message","id":"msg_1","role":"assistant","status":"completed","content":[{"type":"output_text","text":"Let me look.","annotations":[]}]},
		{"type":"function_call","id":"fc_1","call_id":"c1","name":"look","arguments":"{\"n\": 1}","status":"completed"}],
		"usage":{"input_tokens":12,"output_tokens":3,"total_tokens":15,"input_tokens_details":{"cached_tokens":8}}}`)
	service := responses.NewResponseService(s.options()...)
	asking := responses.ResponseInputItemParamOfMessage(prompt, responses.EasyInputMessageRoleUser)
	asking.OfMessage.Type = responses.EasyInputMessageTypeMessage
	parameters := responses.ResponseNewParams{
		Model: "big-1", MaxOutputTokens: sdk.Int(2000), Temperature: sdk.Float(0), Instructions: sdk.String(system),
		Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffortHigh},
		Store:     sdk.Bool(false), Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{asking}},
		Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
			Name: "look", Description: sdk.String("Looks."), Parameters: schema, Strict: sdk.Bool(false),
		}}},
	}
	response := must(service.New(t.Context(), parameters))
	call, usage := response.Output[2].AsFunctionCall(), response.Usage
	result := &responses.ResponseInputItemFunctionCallOutputParam{CallID: sdk.String(call.CallID)}
	result.Output.OfString = sdk.String("refused")
	parameters.Input.OfInputItemList = responses.ResponseInputParam{
		asking, {OfReasoning: new(response.Output[0].AsReasoning().ToParam())}, {OfOutputMessage: new(response.Output[1].AsMessage().ToParam())},
		{OfFunctionCall: new(call.ToParam())}, {OfFunctionCallOutput: result},
	}
	must(service.New(t.Context(), parameters))
	s.converse(t, s.openAI(true), new(0.0), model.Reply{
		Message: model.Message{Text: response.OutputText(), Calls: []model.Call{{ID: call.CallID, Tool: call.Name, Arguments: call.Arguments}}},
		Model:   response.Model, InputTokens: uint64(usage.InputTokens), OutputTokens: uint64(usage.OutputTokens),
		CachedTokens: uint64(usage.InputTokensDetails.CachedTokens),
	})
}

func TestOpenAIsSpentQuotas(t *testing.T) {
	for code, fault := range map[sdk.SessionTurnErrorCode]event.ModelFault{
		sdk.SessionTurnErrorCodeCreditBalanceExhausted:         event.BadRequest,
		sdk.SessionTurnErrorCodeProjectSpendLimitExceeded:      event.BadRequest,
		sdk.SessionTurnErrorCodeOrganizationSpendLimitExceeded: event.BadRequest,
		sdk.SessionTurnErrorCodeOrganizationUsageLimitExceeded: event.BadRequest,
		sdk.SessionTurnErrorCodeUsageLimitExceeded:             event.BadRequest,
		sdk.SessionTurnErrorCodeBillingNotActive:               event.BadRequest,
		sdk.SessionTurnErrorCodeRateLimitExceeded:              event.RateLimited,
	} {
		wantFault(t, serve(t, 429, fmt.Sprintf(`{"error":{"message":"no more","code":%q}}`, code)).openAI(false), fault, "")
	}
}
