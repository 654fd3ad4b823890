package event

var sandboxTypes = []Body{}
