package provider

// bedrockPart reads a content block of Amazon Bedrock's Converse API, whose one member says what it is.
func bedrockPart(m *Message, o object) bool {
	switch use, result, reasoning := o.get("toolUse"), o.get("toolResult"), o.get("reasoningContent"); {
	case use.IsObject():
		u := objectOf(use)
		m.add(o.call(Call{u.get("toolUseId").Scalar(), u.get("name").Text(), u.get("input")}))
	case result.IsObject():
		r := objectOf(result)
		content := r.get("content")
		m.add(o.result(Call{ID: r.get("toolUseId").Scalar()}, content, Status(r.word("status") == "error", content)))
	case reasoning.IsObject():
		m.add(o.part(ReasoningPart, reasoning.Get("reasoningText").Get("text")))
	default:
		return false
	}
	return true
}
