package vouch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

const maxAnswerSize = 64 << 10

// client goes only where the configuration says.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// refusal is an answer that asking again will not change.
type refusal struct{ error }

func post(ctx context.Context, address *url.URL, contentType string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		status = response.StatusCode
		answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	}
	switch cause, wrapped := errors.AsType[*url.Error](err); {
	case err != nil && ctx.Err() != nil:
		return 0, nil, errors.New("it did not answer in time")
	case wrapped:
		return 0, nil, cause.Err
	case len(answer) > maxAnswerSize:
		return 0, nil, refusal{errors.New("its answer is past the limit of 64 KiB")}
	}
	return status, answer, err
}

func unexpected(status int) error {
	err := fmt.Errorf("it answered with HTTP status %d", status)
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		return refusal{err}
	}
	return err
}
