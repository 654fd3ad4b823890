package page

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server"
)

var (
	ctx context.Context
	eng *engine.Engine
	run *engine.Run
	pid uint64

	message any
)
