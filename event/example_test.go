package event_test

import (
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/docket-ledger/docket/event"
)

func Example() {
	draft := event.Draft{Body: event.Message{Role: event.RoleUser}, Payload: []byte("Refund order 7.")}
	written, err := event.Head{}.Next(draft, time.Now(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}

	// The envelope alone says what kind of thing happened, and binds the content.
	read, err := event.Decode(written.Envelope)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(read.Body.Type(), read.Payload.State)
	fmt.Println(read.Payload.Disclose(written.Payload.Salt, []byte("Refund order 8.")))
	fmt.Println(read.Payload.Disclose(written.Payload.Salt, []byte("Refund order 7.")))
	// Output:
	// message withheld
	// the payload does not match the commitment in its envelope
	// <nil>
}
