function text = decode(bytes)
%DECODE Turns NUL-terminated UTF-8 into text.
text = native2unicode(bytes(:).', 'UTF-8');
text = text(1:end - 1);
end
