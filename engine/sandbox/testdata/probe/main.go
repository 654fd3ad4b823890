// Probe is a guest that does what its arguments say, one step after another, and reports what came of each.
package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/docket-ledger/docket/engine/sandbox/guest"
)

//go:wasmimport wasi_snapshot_preview1 path_open
func pathOpen(folder, lookup uint32, path *byte, length, flags uint32, rights, inherited uint64, fileFlags uint32, opened *uint32) uint32

var hoard [][]byte

func main() {
	guest.Main(func(arguments struct{ Steps [][]string }) (results []string, err error) {
		for _, step := range arguments.Steps {
			step = append(step, "", "", "")
			result, err := do(step[0], step[1], step[2], step[3])
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
		return results, nil
	})
}

func do(mode, a, b, c string) (string, error) {
	switch mode {
	case "echo":
		return a, nil
	case "spin":
		for {
		}
	case "sleep":
		length, err := time.ParseDuration(a)
		start := time.Now()
		time.Sleep(length)
		return fmt.Sprint(time.Since(start) >= length), err
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 4<<20))
		}
	case "flood":
		for stream := map[string]*os.File{"": os.Stdout, "stderr": os.Stderr}[a]; ; {
			stream.Write(make([]byte, 4096))
		}
	case "print":
		os.Stdout.WriteString(a)
		os.Exit(0)
	case "fail":
		return "", errors.New(a)
	case "transient":
		return "", guest.ErrTransient
	case "panic":
		panic(a)
	case "clock":
		return time.Now().UTC().Format(time.RFC3339Nano), nil
	case "random":
		return rand.Text(), nil
	case "environ":
		return strings.Join(os.Environ(), " "), nil
	case "env":
		return guest.Env(a)
	case "key":
		return guest.IdempotencyKey(), nil
	case "GET", "POST":
		request := guest.Request{Method: mode, URL: a, Body: []byte(b)}
		if name, value, found := strings.Cut(c, ": "); found {
			request.Header = map[string][]string{name: {value}}
		}
		response, err := guest.Do(request)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%d %s", response.Status, response.Body), nil
	}
	return useFiles(mode, a, b)
}

func useFiles(mode, a, b string) (string, error) {
	switch mode {
	case "read":
		content, err := os.ReadFile(a)
		return string(content), err
	case "reread":
		file, err := os.Open(a)
		for buffer := make([]byte, 1<<20); err == nil || err == io.EOF; {
			_, err = file.ReadAt(buffer, 0)
		}
		return "", err
	case "read as stdin":
		syscall.Close(0)
		return useFiles("read", a, "")
	case "open raw":
		// Go's own functions would resolve the dots first.
		var opened uint32
		return fmt.Sprint(pathOpen(3, 1, unsafe.StringData(a), uint32(len(a)), 0, 2, 0, 0, &opened)), nil
	case "open all":
		for {
			if _, err := syscall.Open(a, 0, 0); err != nil {
				return "", err
			}
		}
	case "list":
		entries, err := os.ReadDir(a)
		return fmt.Sprint(entries), err
	case "modified":
		info, err := os.Stat(a)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(info.ModTime().Unix()), nil
	case "write":
		return "", os.WriteFile(a, []byte(b), 0o600)
	case "append":
		file, err := os.OpenFile(a, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			_, err = file.WriteString(b)
		}
		return "", err
	case "inflate":
		return "", os.Truncate(a, 1<<40)
	case "mkdir":
		return "", os.MkdirAll(a, 0o700)
	case "remove":
		return "", os.RemoveAll(a)
	case "rename":
		return "", os.Rename(a, b)
	case "touch":
		return "", os.Chtimes(a, time.Unix(7, 0), time.Unix(7, 0))
	case "symlink":
		return "", os.Symlink(a, b)
	case "link":
		return "", os.Link(a, b)
	}
	return "", errors.New("no such mode: " + mode)
}
