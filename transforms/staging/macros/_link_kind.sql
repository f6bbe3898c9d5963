-- The type of a link in `links`. The vendor's matrix counts HCCS through a switch as HCCS.
CREATE MACRO _link_kind(link_type) AS if(link_type = 'HCCS_SW', 'HCCS', link_type)
