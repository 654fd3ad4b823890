package event

var activityTypes = []Body{}
