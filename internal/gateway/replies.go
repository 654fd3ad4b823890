package gateway

import "encoding/json"

// JSON-RPC's codes.
const (
	invalidRequest = -32600
	internalError  = -32603
)

// MCP's codes, as they are written.
const (
	unsupportedProtocolVersion = "-32022"
	urlElicitationRequired     = "-32042"
)

// signature tells the gateway's own words from the server's.
const signature = "docket: "

type fields = map[string]any

func lineOf(members fields) []byte {
	members["jsonrpc"] = "2.0"
	line, _ := json.Marshal(members) // strings, numbers and ids that were checked
	return append(line, '\n')
}

func errorLine(to id, code int, why string) []byte {
	return lineOf(fields{"id": to.json(), "error": fields{"code": code, "message": signature + why}})
}

// failureLine is a tool error, which a model gets to read.
func (c *call) failureLine(why string) []byte {
	if c.wantsTask {
		return errorLine(c.request, internalError, why) // the only result that it can take is a task
	}
	result := fields{"isError": true, "content": []fields{{"type": "text", "text": signature + why}}}
	if c.stateless {
		result["resultType"] = "complete"
	}
	return lineOf(fields{"id": c.request.json(), "result": result})
}

// progressLine counts in millionths, since progress must rise and the server's own may follow.
func (c *call) progressLine() []byte {
	c.beats++
	return lineOf(fields{"method": "notifications/progress", "params": fields{
		"progressToken": c.progressToken.json(), "progress": float64(c.beats) / 1e6, "message": signature + "waiting for a person",
	}})
}
