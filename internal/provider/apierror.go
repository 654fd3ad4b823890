package provider

import (
	"slices"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// Failure is what a server says of a request that it did not answer.
type Failure struct {
	Message string
	// SpentQuota is the code by which it says that no wait will help, as the account has nothing left to spend.
	SpentQuota string
}

// quotaCodes are OpenAI's and then Anthropic's. Most come with the status of a rate limit.
var quotaCodes = []string{
	"insufficient_quota", "credit_balance_exhausted", "usage_limit_exceeded", "organization_usage_limit_exceeded",
	"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "billing_not_active", "billing_hard_limit_reached",
	"billing_error", "enforced_spend_limit_reached", "contract_spend_limit_reached", "linked_organization_spend_limit_reached",
}

// ReadFailure reads the error in a response of any API. It returns the zero Failure if there is none.
func ReadFailure(body []byte) Failure {
	response, _ := rawjson.Parse(body)
	// Gemini puts it into a list.
	response = rawjson.First(firstOf(response), response)
	return failureOf(rawjson.First(response.Get("error"), response))
}

func failureOf(v rawjson.Value) Failure {
	o := objectOf(v)
	failure := Failure{Message: validText(rawjson.First(o.get("message"), v).Text())}
	for _, code := range []string{o.kind, o.word("code"), o.get("details").Get("error_code").ShortText()} {
		if slices.Contains(quotaCodes, code) {
			failure.SpentQuota = code
		}
	}
	return failure
}

// Detail returns the failure in words.
func (f Failure) Detail() string {
	if f.SpentQuota != "" {
		return "the account's quota is used up (" + f.SpentQuota + ")"
	}
	return f.Message
}
