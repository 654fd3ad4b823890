package guest

import (
	"bytes"
	"encoding/json"
	"sync"
	"unsafe"
)

//go:wasmimport docket http
func hostHTTP(request *byte, size uint32) (replySize uint32)

//go:wasmimport docket env
func hostEnv(name *byte, size uint32) (replySize uint32)

//go:wasmimport docket reply
func hostReply(into *byte)

func askHTTP(request []byte, reply any) ([]byte, error) { return ask(hostHTTP, request, reply) }

func askEnv(name []byte, reply any) ([]byte, error) { return ask(hostEnv, name, reply) }

// asking keeps another goroutine's question from coming between a question and its reply.
var asking sync.Mutex

func ask(host func(*byte, uint32) uint32, question []byte, into any) (body []byte, err error) {
	asking.Lock()
	defer asking.Unlock()
	reply := make([]byte, host(unsafe.SliceData(question), uint32(len(question))))
	hostReply(unsafe.SliceData(reply))
	head, body, _ := bytes.Cut(reply, []byte("\n"))
	return body, json.Unmarshal(head, into)
}
