// Package anthropic is a [model.Client] for Anthropic's Messages API, version 2026-10-21.
package anthropic

import (
	"github.com/docket-ledger/docket/engine/model"
	"github.com/docket-ledger/docket/engine/model/internal/wire"
	"github.com/docket-ledger/docket/internal/provider"
)

// Config names a server. Nothing is taken from the environment variables or the files of Anthropic's SDKs.
type Config struct {
	// URL is what comes before "/v1/messages", such as "https://api.anthropic.com". There is no default.
	URL string
	Key string
	// NoCache keeps the client from asking for the prompt cache, which it does in every request that offers tools.
	NoCache bool
}

// New returns a client. It does not connect.
func New(config Config) (model.Client, error) {
	return wire.New(provider.MessagesAPI, config.URL, config.Key, provider.Options{NoCache: config.NoCache})
}
