function list = handles(objects)
%HANDLES Gives the handles of one object, or of a cell array of them.
if ~iscell(objects)
    objects = {objects};
end
if ~all(cellfun(@isobject, objects))
    error('puflab:usage', 'expected a puflab object, or a cell array of them');
end
list = uint64(cellfun(@(each) each.Handle, objects));
end
