// Package guest is for writing sandboxed tools in Go. Build one with
//
//	GOOS=wasip1 GOARCH=wasm go build -o tool.wasm
//
// Files, the clock and randomness come through the standard library. The network comes only through [Do].
// Asking for something that the manifest does not grant stops the tool: the function does not return.
package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
)

// ExitTransient is the exit code by which a tool asks for another attempt. It is EX_TEMPFAIL.
const ExitTransient = 75

// ErrTransient asks for another attempt, if a tool returns it or wraps it.
var ErrTransient = errors.New("transient")

// Main reads the call's arguments, runs the tool, writes its result, and exits.
func Main[In, Out any](tool func(In) (Out, error)) {
	err := serve(tool)
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, ErrTransient) {
		os.Exit(ExitTransient)
	}
	os.Exit(1)
}

func serve[In, Out any](tool func(In) (Out, error)) error {
	var arguments In
	if err := json.NewDecoder(os.Stdin).Decode(&arguments); err != nil {
		return fmt.Errorf("the arguments: %w", err)
	}
	result, err := tool(arguments)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Request is an HTTP request. The default method is GET.
type Request struct {
	Method string              `json:"method,omitempty"`
	URL    string              `json:"url"`
	Header map[string][]string `json:"header,omitempty"`
	Body   []byte              `json:"-"`
}

// Response is the answer to a request, after any redirects.
type Response struct {
	URL    string              `json:"url,omitempty"`
	Status int                 `json:"status,omitempty"`
	Header map[string][]string `json:"header,omitempty"`
	Body   []byte              `json:"-"`
}

// Do has the host make a request. A status such as 500 is no error.
func Do(request Request) (*Response, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Response
		Error string
	}
	// Bodies travel as they are: base64 within JSON is slow to read in WebAssembly.
	if reply.Body, err = askHTTP(slices.Concat(encoded, []byte("\n"), request.Body), &reply); err != nil {
		return nil, err
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return &reply.Response, nil
}

// Env returns a variable that the manifest must grant. [os.Getenv] sees the same
// variables, but takes any other for empty, where this makes it a recorded denial.
func Env(name string) (value string, err error) {
	_, err = askEnv([]byte(name), &value)
	return value, err
}

// IdempotencyKey is the same for every attempt of this call, and for no other call.
func IdempotencyKey() string { return os.Getenv("DOCKET_IDEMPOTENCY_KEY") }
