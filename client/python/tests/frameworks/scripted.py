"""A model on loopback that speaks the protocols of OpenAI and Anthropic. Each answer takes 30 tokens and gives 7."""

import gzip
import http.server
import json
import threading

PARTS = ['{"say": ', '"héllo"}']
TEXT = "".join(PARTS)


def chat(request):
    head = {"id": "c", "created": 1, "model": "m"}
    usage = {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37}
    end = "length" if request.get("max_tokens") == 1 else "stop"
    if not request.get("stream"):
        choice = {"index": 0, "finish_reason": end, "message": {"role": "assistant", "content": TEXT}}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    choices = [{"delta": {"role": "assistant", "content": PARTS[0]}}, {"delta": {"content": PARTS[1]}}]
    choices.append({"delta": {}, "finish_reason": end})
    chunks = [head | {"choices": [choice | {"index": 0}]} for choice in choices]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": usage})
    return [*chunks, "[DONE]"]


def responses(request):
    assert "stream_options" not in request
    part = {"type": "output_text", "text": TEXT, "annotations": []}
    item = {"type": "message", "id": "i", "role": "assistant", "status": "completed", "content": [part]}
    begun = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": [], "status": "in_progress"}
    usage = {"input_tokens": 30, "output_tokens": 7, "total_tokens": 37}
    whole = begun | {"output": [item], "status": "completed", "usage": usage}
    if not request.get("stream"):
        return whole
    place = {"item_id": "i", "output_index": 0, "content_index": 0}
    return [
        {"type": "response.created", "response": begun},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", "part": part | {"text": ""}} | place,
        *({"type": "response.output_text.delta", "delta": text, "logprobs": []} | place for text in PARTS),
        {"type": "response.completed", "response": whole},
    ]


def messages(request):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 7}
    message = {"id": "a", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    if not request.get("stream"):
        return message | {"content": [{"type": "text", "text": TEXT}], "stop_reason": "end_turn"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": t}} for t in PARTS),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]


class Model(http.server.ThreadingHTTPServer):
    """A stream waits for `flowing` after its first event. With `cut`, it ends there."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.flowing, self.cut, self.compress = threading.Event(), False, False
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def _event(chunk):
    if isinstance(chunk, str):
        return f"data: {chunk}\n\n".encode()
    name = f"event: {chunk['type']}\n" if "type" in chunk else ""
    return f"{name}data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {"completions": chat, "responses": responses, "messages": messages}[self.path.split("/")[-1]](request)
        streams = isinstance(answer, list)
        pieces = [_event(chunk) for chunk in answer] if streams else [json.dumps(answer).encode()]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        if self.server.compress:
            self.send_header("Content-Encoding", "gzip")
            pieces = [gzip.compress(b"".join(pieces))]
        self.end_headers()
        self.wfile.write(pieces[0])
        if not self.server.cut and self.server.flowing.wait(120):
            self.wfile.write(b"".join(pieces[1:]))

    def log_message(self, *_):
        pass
