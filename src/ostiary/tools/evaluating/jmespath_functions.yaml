# By function: the type that it gives, a full stop, and what it does. The parameters come from the code.
abs: number. The number without its sign.
add: any. The sum of two numbers, two quantities or two durations.
avg: number. The mean of a list of numbers, or null for an empty list.
base64_decode: string. The text that some base64 stands for.
base64_encode: string. The text in base64.
ceil: number. The number, rounded up.
compare: number. -1, 0 or 1, as the first text sorts before, with or after the second.
contains: boolean. Whether a list has the item, or a text has the other text in it.
divide: any. The first number, quantity or duration divided by the second, which must not be zero.
ends_with: boolean. Whether the first text ends with the second.
equal_fold: boolean. Whether two texts are equal but for their case.
floor: number. The number, rounded down.
image_normalize: string. An image reference in full, with its registry and its tag.
is_external_url: boolean. Whether a URL's host, as it is written, is outside private networks and the cluster.
items: array. A map or a list as a list of objects. The two texts name the fields for each key and value.
join: string. The texts of a list, with the first argument between them.
keys: array. The keys of an object.
label_match: boolean. Whether the second map has every key and value of the first.
length: number. How many characters, items or keys there are.
lookup: any. The value at a key of an object or an index of a list, or null.
map: array. The expression's value for each item, with nulls kept.
max: any. The greatest of a list of numbers or of texts.
max_by: any. The item for which the expression is greatest.
md5: string. The text's MD5 hash, in hex.
merge: object. One object with the keys of all. A later value wins.
min: any. The least of a list of numbers or of texts.
min_by: any. The item for which the expression is least.
modulo: any. What remains of the first whole number, quantity or duration when it is divided by the second.
multiply: any. The product of a number and a number, a quantity or a duration.
not_null: any. The first argument that is not null.
object_from_lists: object. An object with the keys of the first list and the values of the second.
parse_json: any. The value that some JSON text stands for.
parse_yaml: any. The value that some YAML text stands for.
path_canonicalize: string. A file path with no `.`, `..` or repeated slashes.
pattern_match: boolean. Whether the second argument fits the first, a pattern with * and ?.
random: string. Random text that fits a regular expression.
regex_match: boolean. Whether the first argument, a regular expression, is found in the second.
regex_replace_all: string. The second argument, with each match of the first replaced by the third, in which ${1} is a group.
regex_replace_all_literal: string. The second argument, with each match of the first replaced by the third as it is.
replace: string. The first text with the second replaced by the third, at most so many times. A negative count is no limit.
replace_all: string. The first text, with the second replaced by the third everywhere.
reverse: any. A text or a list, backwards.
round: number. The number, rounded to so many decimal places.
semver_compare: boolean. Whether a version such as 1.2.3 is in a range such as >=1.0.0 <2.0.0.
sha1: string. The text's SHA-1 hash, in hex.
sha256: string. The text's SHA-256 hash, in hex.
sort: array. A list of numbers or of texts, in order.
sort_by: array. A list, in the order of the expression's value for each item.
split: array. The parts of the first text that the second separates.
starts_with: boolean. Whether the first text starts with the second.
subtract: any. The first number, quantity or duration less the second.
sum: any. The sum of a list of numbers, of quantities or of durations.
time_add: string. An RFC 3339 time plus a duration such as 1h30m.
time_after: boolean. Whether the first RFC 3339 time is later than the second.
time_before: boolean. Whether the first RFC 3339 time is earlier than the second.
time_between: boolean. Whether the first RFC 3339 time is after the second and before the third.
time_diff: string. The duration from the first RFC 3339 time to the second.
time_now: string. The present time, in RFC 3339.
time_now_utc: string. The present time in UTC, in RFC 3339.
time_parse: string. A time in RFC 3339, from a Go layout and a time that is written in it.
time_since: string. The duration between two times in a Go layout, which comes first. An empty layout is RFC 3339, and an empty end is now.
time_to_cron: string. A cron schedule for the minute of an RFC 3339 time.
time_truncate: string. An RFC 3339 time, rounded down to a multiple of a duration.
time_utc: string. An RFC 3339 time, in UTC.
to_array: array. A list as it is, and any other value in a list of one.
to_boolean: boolean. The value of the text true or false, in any case.
to_lower: string. The text in lower case.
to_number: number. The number that a text stands for, or null.
to_string: string. A text as it is, and any other value as JSON.
to_upper: string. The text in upper case.
trim: string. The first text, without any of the second's characters at either end.
trim_prefix: string. The first text, without the second at its start.
truncate: string. The first so many characters. Write the number between backticks.
type: string. One of string, number, boolean, array, object and null.
values: array. The values of an object.
x509_decode: object. The fields of a certificate or a certificate request in PEM.
