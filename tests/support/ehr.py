"""An EHR that updates by observation, as HL7 2.5.1 describes under OBX-11."""


def filed(messages):
    """The value of each observation that the EHR holds after these messages, by OBX-3 and OBX-4."""
    held = {}
    for message in {message["MSH.F10"]: message for message in messages}.values():  # It drops a repeat.
        for segment in message.segments("OBX"):
            key = str(segment[3]).split("^")[0], str(segment[4])
            if str(segment[11]) in ("D", "W"):
                del held[key]
            else:
                held[key] = str(segment[5])
    return held


def filed_alone(message):
    """What an EHR holds that replaces the whole report."""
    valid = (segment for segment in message.segments("OBX") if str(segment[11]) not in ("D", "W"))
    return {(str(segment[3]).split("^")[0], str(segment[4])): str(segment[5]) for segment in valid}


def filed_values(messages, code):
    return [value.split("^")[0] for (identifier, _), value in filed(messages).items() if identifier == code]
