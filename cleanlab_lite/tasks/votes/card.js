task.leftOut += " A training image gets its best label instead, where that is sure.";
