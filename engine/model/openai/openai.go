// Package openai is a [model.Client] for OpenAI's Responses API and for its chat API,
// which Gemini, DeepSeek, Ollama, vLLM and llama.cpp speak too.
package openai

import (
	"errors"

	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wire"
	"github.com/docket-ledger/docket/internal/provider"
)

// Config names a server. Nothing is taken from the environment variables of OpenAI's SDKs.
type Config struct {
	// URL is what comes before "/chat/completions" or "/responses", such as "http://localhost:11434/v1". There is no default.
	URL string
	// Key may be empty for a server that needs none.
	Key string
	// Responses chooses the Responses API, on which a model keeps its reasoning from one call of a tool to the next.
	Responses bool
	// LegacyMaxTokens sends a reply's limit as max_tokens, for a server that ignores the chat API's max_completion_tokens.
	LegacyMaxTokens bool
}

// New returns a client. It does not connect.
func New(config Config) (model.Client, error) {
	api := provider.ChatAPI
	if config.Responses {
		api = provider.ResponsesAPI
	}
	if config.Responses && config.LegacyMaxTokens {
		return nil, errors.New("the Responses API has no legacy name for the limit of tokens")
	}
	return wire.New(api, config.URL, config.Key, provider.Options{LegacyMaxTokens: config.LegacyMaxTokens})
}
