package ledger

import (
	"context"
	"fmt"
	"os"
	"os/user"

	"github.com/docket-ledger/docket/event"
)

type actorKey struct{}

// WithActor returns a context under which an erasure, a hold, a release or a retention period is recorded as the act
// of that person or client. The default is the system's user of the calling process. It can never be erased.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

func actorOf(ctx context.Context) string {
	if actor, _ := ctx.Value(actorKey{}).(string); actor != "" {
		return actor
	}
	if current, err := user.Current(); err == nil {
		return "user " + current.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

// because returns an event of run 0 that says who recorded it, and why.
func because(ctx context.Context, body event.Body, reason string) event.Draft {
	return event.Draft{Body: body, Payload: event.Note{By: actorOf(ctx), Reason: reason}.Encode()}
}

// act is an operation whose actor crosses the socket with its arguments.
type act[A, R any] struct{ op method[attributed[A], R] }

type attributed[A any] struct {
	Actor     string
	Arguments A
}

func defineAct[A, R any](name string, run func(context.Context, visit, A) (R, error)) act[A, R] {
	return act[A, R]{define(name, decides, func(ctx context.Context, v visit, a attributed[A]) (R, error) {
		return run(WithActor(ctx, a.Actor), v, a.Arguments)
	})}
}

func (a act[A, R]) write(ctx context.Context, l *Ledger, arguments A) (R, error) {
	return a.op.write(ctx, l, attributed[A]{actorOf(ctx), arguments})
}
