package event

var reviewTypes = []Body{}
