// Package anthropic is a [model.Client] for Anthropic's Messages API, version 2026-10-21.
package anthropic

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wire"
	"github.com/docket-ledger/docket/event"
)

// sdkTimeout leaves the deadline to the context. Without one of its own, the SDK refuses to ask for a long reply.
const sdkTimeout = 24 * time.Hour

// Config names a server. Nothing is taken from the SDK's environment variables or its files.
type Config struct {
	// URL is what comes before "/v1/messages", such as "https://api.anthropic.com". There is no default.
	URL string
	Key string
}

type client struct {
	endpoint wire.Endpoint
	service  sdk.MessageService
}

// New returns a client. It does not connect.
func New(config Config) (model.Client, error) {
	endpoint, err := wire.NewEndpoint(config.URL, config.Key)
	if err != nil {
		return nil, err
	}
	// The service is made directly, because the SDK's client looks for credentials and URLs by itself.
	options := []option.RequestOption{option.WithBaseURL(endpoint.URL), option.WithMaxRetries(0), option.WithRequestTimeout(sdkTimeout)}
	if config.Key != "" {
		options = append(options, option.WithAPIKey(config.Key))
	}
	return &client{endpoint, sdk.NewMessageService(options...)}, nil
}

func (c *client) Complete(ctx context.Context, request model.Request) (model.Reply, error) {
	exchange := c.endpoint.Exchange()
	// To leave it out would put a parameter on the record that was never used.
	if request.Temperature != nil {
		return exchange.Finish(model.Reply{}, event.BadRequest, "the Messages API takes no temperature")
	}
	message, err := c.service.New(ctx, parameters(request), option.WithHTTPClient(exchange))
	if refusal, ok := errors.AsType[*sdk.Error](err); ok {
		return model.Reply{}, exchange.Failure(ctx, err, refusal.Message)
	}
	if err == nil && (message == nil || message.StopReason == "") {
		err = errors.New("the response is not a finished message")
	}
	if err != nil {
		return model.Reply{}, exchange.Failure(ctx, err, "")
	}
	return exchange.Finish(replyOf(message))
}

func parameters(request model.Request) sdk.MessageNewParams {
	parameters := sdk.MessageNewParams{Model: request.ID, MaxTokens: int64(request.MaxTokens)}
	if request.System != "" {
		parameters.System = []sdk.TextBlockParam{{Text: request.System}}
	}
	for _, message := range request.Messages {
		if message.Role == event.RoleAssistant {
			parameters.Messages = append(parameters.Messages, sdk.NewAssistantMessage(blocksOf(message)...))
		} else {
			parameters.Messages = append(parameters.Messages, sdk.NewUserMessage(blocksOf(message)...))
		}
	}
	for _, tool := range request.Tools {
		schema := wire.Object(tool.Schema)
		schema["type"] = "object"
		parameters.Tools = append(parameters.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: tool.Name, Description: sdk.String(tool.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](schema),
		}})
	}
	return parameters
}

// blocksOf keeps the order that the API demands: reasoning and results first.
func blocksOf(message model.Message) (blocks []sdk.ContentBlockParamUnion) {
	var reasoning []json.RawMessage
	if json.Unmarshal(message.Opaque, &reasoning) == nil {
		for _, block := range reasoning {
			blocks = append(blocks, param.Override[sdk.ContentBlockParamUnion](block))
		}
	}
	for _, result := range message.Results {
		blocks = append(blocks, sdk.NewToolResultBlock(result.ID, result.Text, result.Failed))
	}
	if strings.TrimSpace(message.Text) != "" {
		blocks = append(blocks, sdk.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		blocks = append(blocks, sdk.NewToolUseBlock(call.ID, wire.Object([]byte(call.Arguments)), call.Tool))
	}
	return blocks
}

func replyOf(message *sdk.Message) (reply model.Reply, fault event.ModelFault, detail string) {
	usage := message.Usage
	reply.Model, reply.OutputTokens = message.Model, wire.Tokens(usage.OutputTokens)
	reply.InputTokens = wire.Tokens(usage.InputTokens, usage.CacheCreationInputTokens, usage.CacheReadInputTokens)
	var reasoning []string
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			reply.Text += block.Text
		case "tool_use":
			reply.Calls = append(reply.Calls, model.Call{ID: block.ID, Tool: block.Name, Arguments: string(block.Input)})
		case "thinking", "redacted_thinking":
			reasoning = append(reasoning, block.RawJSON())
		}
	}
	if len(reasoning) > 0 {
		reply.Opaque = json.RawMessage("[" + strings.Join(reasoning, ",") + "]")
	}
	switch message.StopReason {
	case sdk.StopReasonEndTurn, sdk.StopReasonToolUse, sdk.StopReasonStopSequence:
		return reply, "", ""
	case sdk.StopReasonRefusal:
		return reply, event.Refusal, "the model declined to reply"
	}
	return reply, event.CutOff, "the reply stopped for " + string(message.StopReason)
}
