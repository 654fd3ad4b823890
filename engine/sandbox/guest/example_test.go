package guest_test

import (
	"fmt"

	"github.com/docket-ledger/docket/engine/sandbox/guest"
)

// This is the whole main function of a tool.
func ExampleMain() {
	type order struct{ ID string }
	guest.Main(func(o order) (map[string]int, error) {
		response, err := guest.Do(guest.Request{
			Method: "POST", URL: "https://api.example.com/refunds", Body: []byte(o.ID),
			Header: map[string][]string{"Idempotency-Key": {guest.IdempotencyKey()}},
		})
		if err != nil {
			return nil, fmt.Errorf("%w: %w", guest.ErrTransient, err)
		}
		return map[string]int{"status": response.Status}, nil
	})
}

// Outside a sandbox the package compiles, so that a tool's own tests do, and reaches nothing.
func ExampleDo() {
	_, err := guest.Do(guest.Request{URL: "https://api.example.com/"})
	fmt.Println(err)
	// Output: there is no sandbox to ask: build with GOOS=wasip1 GOARCH=wasm
}
