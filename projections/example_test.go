package projections_test

import (
	"context"
	"fmt"
	"os"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
)

func ExampleReplay() {
	dir, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(dir)
	l, _ := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	defer l.Close()
	opened, _ := l.Start(context.Background(), ledger.Opening{Events: []event.Draft{
		{Body: event.ToolCall{Tool: "forecast"}},
		{Body: event.ToolResult{Call: 1, Status: event.StatusOK}},
	}})

	state, err := projections.Replay(projections.Until(1, l.Events(opened.Run, ledger.Read{})))
	fmt.Println(state.Phase, state.Calls[1].Tool, state.ToolResults, err)
	// Output: running forecast 0 <nil>
}
