// Package openai is a [model.Client] for the OpenAI chat API, which Ollama, vLLM and llama.cpp speak too.
package openai

import (
	"context"
	"errors"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wire"
	"github.com/docket-ledger/docket/event"
)

// Config names a server. Nothing is taken from the SDK's environment variables.
type Config struct {
	// URL is what comes before "/chat/completions", such as "http://localhost:11434/v1". There is no default.
	URL string
	// Key may be empty for a server that needs none.
	Key string
	// LegacyMaxTokens sends a reply's limit as max_tokens, for a server that ignores max_completion_tokens.
	LegacyMaxTokens bool
}

type client struct {
	endpoint wire.Endpoint
	service  sdk.ChatCompletionService
	legacy   bool
}

// New returns a client. It does not connect.
func New(config Config) (model.Client, error) {
	endpoint, err := wire.NewEndpoint(config.URL, config.Key)
	if err != nil {
		return nil, err
	}
	// The service is made directly, because the SDK's client reads keys, URLs and headers from the environment.
	service := sdk.NewChatCompletionService(option.WithBaseURL(endpoint.URL), option.WithAPIKey(config.Key), option.WithMaxRetries(0))
	return &client{endpoint, service, config.LegacyMaxTokens}, nil
}

func (c *client) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	exchange := c.endpoint.Exchange()
	completion, err := c.service.New(ctx, c.parameters(request), option.WithHTTPClient(exchange))
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		// It comes as a rate limit, and no wait ends it.
		if refusal.Code == "insufficient_quota" {
			return exchange.Finish(model.Reply{}, event.BadRequest, "the account's quota is used up")
		}
		return model.Reply{}, exchange.Failure(ctx, err, refusal.Message)
	}
	if err == nil && (completion == nil || len(completion.Choices) == 0) {
		err = errors.New("the response is not a chat completion with a choice")
	}
	if err != nil {
		return model.Reply{}, exchange.Failure(ctx, err, "")
	}
	return exchange.Finish(replyOf(completion))
}

func (c *client) parameters(request model.Request) sdk.ChatCompletionNewParams {
	parameters := sdk.ChatCompletionNewParams{Model: request.ID}
	if limit := sdk.Int(int64(request.MaxTokens)); c.legacy {
		parameters.MaxTokens = limit
	} else {
		parameters.MaxCompletionTokens = limit
	}
	if request.Temperature != nil {
		parameters.Temperature = sdk.Float(*request.Temperature)
	}
	if request.System != "" {
		parameters.Messages = append(parameters.Messages, sdk.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		parameters.Messages = append(parameters.Messages, messagesOf(message)...)
	}
	for _, tool := range request.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: sdk.String(tool.Description), Parameters: wire.Object(tool.Schema)}
		parameters.Tools = append(parameters.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	return parameters
}

func messagesOf(message model.Message) (messages []sdk.ChatCompletionMessageParamUnion) {
	if message.Role != event.RoleAssistant {
		for _, result := range message.Results {
			messages = append(messages, sdk.ToolMessage(result.Text, result.ID))
		}
		if message.Text != "" {
			messages = append(messages, sdk.UserMessage(message.Text))
		}
		return messages
	}
	var said sdk.ChatCompletionAssistantMessageParam
	if message.Text != "" {
		said.Content.OfString = sdk.String(message.Text)
	}
	for _, call := range message.Calls {
		// Servers refuse a conversation that holds arguments which they cannot parse, though their own model wrote them.
		if len(wire.Object([]byte(call.Arguments))) == 0 {
			call.Arguments = "{}"
		}
		function := sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.Arguments}
		said.ToolCalls = append(said.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{ID: call.ID, Function: function},
		})
	}
	return []sdk.ChatCompletionMessageParamUnion{{OfAssistant: &said}}
}

func replyOf(completion *sdk.ChatCompletion) (reply model.Reply, fault event.ModelFault, detail string) {
	choice := completion.Choices[0]
	reply.Text, reply.Model = choice.Message.Content, completion.Model
	reply.InputTokens, reply.OutputTokens = wire.Tokens(completion.Usage.PromptTokens), wire.Tokens(completion.Usage.CompletionTokens)
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, model.Call{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments})
	}
	switch reason := choice.FinishReason; {
	case choice.Message.Refusal != "":
		return reply, event.Refusal, choice.Message.Refusal
	case reason == "content_filter":
		return reply, event.Refusal, "the provider's content filter stopped the reply"
	case reason == "length":
		return reply, event.CutOff, "the reply reached its limit of tokens"
	case reason != "stop" && reason != "tool_calls" && reason != "":
		return reply, event.CutOff, "the reply stopped for " + reason
	}
	return reply, "", ""
}
