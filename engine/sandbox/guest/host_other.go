//go:build !wasip1

package guest

import "errors"

var errNoHost = errors.New("there is no sandbox to ask: build with GOOS=wasip1 GOARCH=wasm")

func askHTTP([]byte, any) ([]byte, error) { return nil, errNoHost }

func askEnv([]byte, any) ([]byte, error) { return nil, errNoHost }
